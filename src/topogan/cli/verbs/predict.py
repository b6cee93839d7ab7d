"""topogan predict"""

from functools import partial

from topogan.cli.designing import (
    FOR_A_TABLE,
    design_and_write,
    remove_earlier_samples,
    sample_and_write,
)
from topogan.cli.job import Job
from topogan.errors import InputError, require_count
from topogan.formats.problems.problem_file import load_problem
from topogan.inference.loading import load_predictor
from topogan.inference.sampling import varied_serves
from topogan.inference.shipped import FILES
from topogan.mechanics.problem import Problem

_FOR_A_PROBLEM = {"problem", "solves", "polish", "check", "best_of", "samples", "seed", "batched"}


def check(job: Job) -> None:
    model = None if job.config["model"] is None else str(job.config["model"])
    if _is_for_a_table(job):
        from topogan.cli.tasks.predicting import check_model

        check_model(job)
    else:
        load_problem(str(job.config["problem"]))
        load_predictor(model)
        for key, least in (("samples", 1), ("best_of", 1), ("polish", 0)):
            require_count(key, job.config[key], least)


def run(job: Job) -> None:
    if _is_for_a_table(job):
        from topogan.cli.tasks.predicting import apply_model

        apply_model(job)
    else:
        _design(job)


def _is_for_a_table(job: Job) -> bool:
    if job.config.get("table") is not None:
        if unused := sorted(job.typed_keys & _FOR_A_PROBLEM):
            raise InputError(f"{unused[0]} is for a design, and table is given.\nLeave one out.")
        return True
    if job.config["problem"] is None:
        raise InputError(
            "problem is missing: give problem=...\nFor a regressor or imputer, give table=..."
        )
    if unused := sorted(job.typed_keys & {*FOR_A_TABLE} - {"table"}):
        raise InputError(f"{unused[0]} is for a table, and table names none.\nLeave it out.")
    return False


def _design(job: Job) -> None:
    config = job.config
    model, samples = None if config["model"] is None else str(config["model"]), config["samples"]
    require_count("samples", samples, 1)
    where = {key: config[key] for key in ("device", "batched")}
    options = {key: config[key] for key in ("polish", "seed")}
    if config["solves"] is not None:
        options["solves"] = config["solves"]

    def checks(problem: Problem) -> bool:
        return not problem.needs_mma if config["check"] is None else config["check"]

    if samples == 1:
        designer, options["best_of"] = load_predictor(model, **where), config["best_of"]
        design_and_write(job, "generator", lambda p: designer(p, check=checks(p), **options))
        remove_earlier_samples(job.out_folder())
        return

    if config["best_of"] != 1:
        raise InputError(
            "samples keeps every design that is drawn, and best_of only the stiffest.\n"
            "Leave one out; the first sample is the stiffest."
        )
    problem = load_problem(str(config["problem"]))
    if not model and not varied_serves(problem):
        raise InputError(
            "the shipped model that varies is for 2D elasticity, and this problem is "
            f"{problem.dimensions}D {problem.physics.kind}.\n"
            "Give a model= trained on such problems with generator.noise, or leave samples out."
        )
    predictor = load_predictor(model or FILES["varied"], **where)
    sampler = partial(predictor.sample, n=samples, check=checks(problem), **options)
    sample_and_write(job, problem, sampler, model or "varied")

"""topogan generate"""

from pathlib import Path

from topogan.cli.engines import engine_of
from topogan.cli.job import Job
from topogan.data.generation import generate, generate_shard, require_shard
from topogan.runs.datasets import path_of, recipe_of
from topogan.runs.ownership import require_no_run


def check(job: Job) -> None:
    recipe = recipe_of(job.config["data"])
    recipe.draw(*recipe.places()[0])
    require_shard(job.config["shard"], job.config["shards"])


def run(job: Job) -> None:
    config = job.config
    recipe, engine = recipe_of(config["data"]), engine_of(config)
    path = Path(str(config["out"] or path_of(config["data"])))
    shard, shards, workers = config["shard"], config["shards"], config["workers"]
    if config["out"] and job.number is not None and shards == 1:  # only shards share a file
        path = path.with_stem(f"{path.stem}-{job.number}")
    if config["out"]:
        require_no_run(path.expanduser().parent, "out")
    if (shard, shards) == (0, 1):
        print(generate(recipe, path, workers=workers, engine=engine))
    else:
        whole = generate_shard(recipe, path, shard, shards, workers=workers, engine=engine)
        print(whole or f"Shard {shard} of {shards} is done; the last to finish writes {path}.")

"""Building the GAN and its data from a configuration."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel

from topogan import registry
from topogan.data.examples import Examples
from topogan.data.recipe import Recipe
from topogan.data.store import Dataset
from topogan.errors import InputError, naming, require_count
from topogan.inference.model_file import load_weights, read_model
from topogan.inference.predictor import KIND
from topogan.inference.training_range import ranges_of
from topogan.losses.adversarial import CriticTerms
from topogan.losses.step import Terms
from topogan.mechanics.simp import REFERENCE
from topogan.models.gan import DesignGAN
from topogan.networks.generator import Generator
from topogan.runs.checkpoints import read_checkpoint
from topogan.training.data_module import DesignData
from topogan.training.optimizers import Optimisation
from topogan.training.sampling import StepSampler

SURVEYED = 1000  # training problems from which the model file's ranges are taken


def build(
    config: Mapping[str, Any], dataset: Dataset, folder: Path
) -> tuple[DesignGAN, DesignData]:
    for key, least in (("n_critic", 1), ("batch_size", 1), ("seed", 0)):
        require_count(key, config[key], least)
    examples = Examples(dataset.path, config["encoding"], config["pose"], folder)
    optimisation = {
        n: Optimisation.of(spec, f"optimizer.{n}") for n, spec in config["optimizer"].items()
    }
    data = DesignData(_sampler(config, examples, optimisation), config["loader"]["workers"])

    torch.manual_seed(config["seed"])
    generator = Generator(config["generator"], len(examples.inputs))
    critic_terms, critic = CriticTerms(config["adversarial"]), None
    if config["critic"]["name"] is not None:
        seen = len(examples.inputs) + len(examples.conditions) + 1
        critic = registry.build("critic", config["critic"], seen)
        if critic_terms.penalised and any(isinstance(m, nn.BatchNorm2d) for m in critic.modules()):
            warnings.warn(
                "The critic has batch norm, which makes each score depend on the whole batch, so "
                "the penalty no longer bounds a sample's own gradient. Prefer critic.norm=channel.",
                stacklevel=2,
            )
    _start_from(config["start_from"], generator, critic)

    averaged = None
    if decay := config["average_generator"]:
        if not isinstance(decay, float) or not 0 < decay < 1:
            raise InputError(f"average_generator is {decay!r}.\nUse a decay such as 0.99, or null.")
        averaged = AveragedModel(generator, multi_avg_fn=partial(_average, decay))
        averaged.requires_grad_(False)
    details = _details(config, examples)
    terms = Terms(config.get("loss") or {})
    gan = DesignGAN(generator, critic, terms, critic_terms, optimisation, details, averaged)
    gan.to(memory_format=torch.channels_last)
    if config["compile"]:
        generator.network.compile()  # in place, which leaves the weights' names alone
    return gan, data


def _sampler(
    config: Mapping[str, Any], examples: Examples, optimisation: Mapping[str, Optimisation]
) -> StepSampler:
    fresh_from, recipe = config["loader"]["fresh_from"], None
    if fresh_from is not None:
        require_count("loader.fresh_from", fresh_from)
        if "suite" not in examples.dataset.settings:
            raise InputError("loader.fresh_from needs a generated data set.\nSet it to null.")
        recipe = Recipe(**examples.dataset.settings)
    return StepSampler(
        examples=examples,
        rows=examples.dataset.split("train").rows,
        batch_size=config["batch_size"],
        seed=config["seed"],
        n_critic=0 if config["critic"]["name"] is None else config["n_critic"],
        accumulate={network: settings.accumulate for network, settings in optimisation.items()},
        reuse_batch=config["loader"]["reuse_batch"],
        recipe=recipe,
        fresh_from=fresh_from,
    )


def _start_from(
    sources: Mapping[str, str | None], generator: Generator, critic: nn.Module | None
) -> None:
    for name, network in (("generator", generator), ("critic", critic)):
        if (source := sources[name]) and network is not None:
            with naming(f"start_from.{name}"):
                load_weights(network, _stored_weights(str(source), name))


def _stored_weights(source: str, network: str) -> dict[str, Tensor]:
    if network == "generator" and not source.endswith(".ckpt"):
        return read_model(source, KIND)[1]
    state, prefix = read_checkpoint(source)["state_dict"], f"{network}."
    return {key.removeprefix(prefix): w for key, w in state.items() if key.startswith(prefix)}


@torch.no_grad()
def _average(decay: float, averages: list[Tensor], latest: list[Tensor], count: Tensor) -> None:
    # A short memory at first, or the random initial weights would linger.
    share = max(1 - decay, 9 / (10 + int(count)))
    for average, value in zip(averages, latest, strict=True):
        average.lerp_(value, share)


def _details(config: Mapping[str, Any], examples: Examples) -> dict[str, Any]:
    """All that a model file holds beside the weights."""
    train = examples.dataset.split("train")
    simp = {**REFERENCE, **train.settings.get("simp", {})}
    short, long = np.sort(train.shapes, axis=1).T
    extremes = [train[int(short.argmin())], train[int((long / short).argmax())]]
    surveyed = (
        s.problem for part in (train[:: -(-len(train) // SURVEYED)], extremes) for s in part
    )
    return {
        "architecture": config["generator"],
        "encoding": config["encoding"],
        "channels": examples.inputs,
        "pose": config["pose"],
        "polish": {key: simp[key] for key in ("filter", "radius", "move")},
        "trained_on": {
            "data": train.path.name,
            "settings": train.settings,
            "samples": len(train),
            "physics": train[0].problem.physics.kind,
            "elements": int(train.shapes.prod(axis=1, dtype=np.int64).max()),
            "ranges": ranges_of(surveyed),
        },
    }

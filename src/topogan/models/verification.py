"""Checking that a saved generator draws what its model validates."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import torch

from topogan.inference.probing import cantilever, evaluating
from topogan.networks.generator import Generator
from topogan.networks.state import set_precision, snapshot
from topogan.training.batch import Batch
from topogan.training.network_optimizer import HALVES

if TYPE_CHECKING:
    from topogan.models.base import DesignModel

TOLERANCE, HALF_TOLERANCE = 1e-4, 0.05  # in density


def warn_unless_reproduced(model: "DesignModel", load: Callable[[], Generator], what: str) -> None:
    """Warn if the generator that `load` returns, from `what`, draws another design than `model`."""
    try:
        gap = _largest_gap(model, load())
    except Exception as error:  # a user's network may raise anything, and the weights are safe
        cause = f"could not be shown to reproduce the model: {error}"
    else:
        if not gap > (HALF_TOLERANCE if model.dtype in HALVES else TOLERANCE):
            return
        cause = (
            f"does not reproduce the model: a density differs by {gap:.2g} from what is validated. "
            "It holds only the generator's weights and arguments. Put all that shapes a design "
            "into the network's forward, and its settings into arguments or buffers."
        )
    warnings.warn(f"{what} {cause}", stacklevel=3)


@torch.no_grad()
def _largest_gap(model: "DesignModel", generator: Generator) -> float:
    problem, example = cantilever(model.hparams["data"])
    dtype = torch.promote_types(model.dtype, torch.float32)  # type: ignore[arg-type]
    batch = Batch.of([example], [problem]).to(model.device, dtype)
    set_precision(generator := snapshot(generator), model.dtype)
    with evaluating(model):
        expected = model.draw(batch)
    with evaluating(generator.to(model.device)):
        given = batch.inputs, batch.volume_fraction, batch.regions, batch.problems
        found = generator.draw(*given, seeds=[0]).sigmoid()
    return (found - expected).abs().max().item()

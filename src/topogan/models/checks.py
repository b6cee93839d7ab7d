"""Checks for mistakes that would otherwise let training go wrong in silence."""

import warnings
from collections.abc import Sequence
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, StochasticWeightAveraging
from torch import Tensor, nn
from torch.optim import Optimizer

from topogan.errors import InputError
from topogan.training.network_optimizer import weights_of


def require_scalar(name: str, term: Any) -> Tensor:
    """Return a loss term's value as a tensor without axes."""
    if not isinstance(term, Tensor) or term.numel() != 1:
        found = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else type(term).__name__
        raise InputError(f"the term {name} returned {found}.\nReturn a tensor with one number.")
    return term.reshape(())


def require_gradient(name: str, term: Tensor, generator: nn.Module) -> bool:
    """Raise unless the term's graph leads to the generator's weights, and return whether it does.

    A constant 0 is let through, for that is a common way to skip a batch.
    """
    weights, nodes, seen = set(generator.parameters()), [term.grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is None or node in seen:
            continue
        hides_weights = node.name() == "CheckpointFunctionBackward"  # with use_reentrant=True
        if hides_weights or getattr(node, "variable", None) in weights:
            return True
        seen.add(node)
        nodes += [earlier for earlier, _ in node.next_functions]
    if not term.requires_grad and term.item() == 0:
        return False
    raise InputError(
        f"the loss term {name} has no gradient to the generator's weights, so it teaches nothing.\n"
        "Compute it from step.prediction, without detach or NumPy, or from "
        "step.solutions(differentiable=True). "
        f"To log it only, set loss.{name}.weight=0, or in a subclass call self.log."
    )


def warn_of_untrained_weights(model: nn.Module, optimizers: Sequence[Optimizer]) -> None:
    """Name the weights that get a gradient, but that no optimiser holds."""
    held = {weight for optimizer in optimizers for weight in weights_of(optimizer)}
    untrained = [n for n, w in model.named_parameters() if w.grad is not None and w not in held]
    if untrained:
        warnings.warn(
            f"No optimiser holds {untrained[0]} ({len(untrained)} such weights), so it is not "
            "trained. Put it in a network or a loss term before fit, or freeze it.",
            stacklevel=1,
        )


def check_callbacks(trainer: Trainer, model: LightningModule) -> None:
    """Name those of Lightning's callbacks that fail in silence under manual optimisation."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        is_swa = isinstance(callback, StochasticWeightAveraging)
        if is_swa and callback.pl_module_contains_batch_norm(model):
            raise InputError(
                "StochasticWeightAveraging ends with an epoch that only updates batch norm, which "
                "manual optimisation would train on.\nUse WeightAveraging, or another norm."
            )
        is_saver = isinstance(callback, ModelCheckpoint)
        if is_saver and "'train_time_interval': None" not in callback.state_key:
            warnings.warn(
                "ModelCheckpoint saves nothing for train_time_interval under manual optimisation. "
                "Use every_n_train_steps.",
                stacklevel=1,
            )

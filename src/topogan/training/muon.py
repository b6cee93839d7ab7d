"""Muon for convolutional networks; torch's own takes matrices only."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from topogan.training.hardware import has_bfloat16


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum for weights, and Adam for biases, narrow and complex layers.

    Updates are scaled to about the size of Adam's, so that one learning rate serves both.
    Weights of one shape are updated together. torch documents its `_foreach_` operations, for all
    their underscore.
    """

    def __init__(
        self,
        params: Iterable[nn.Parameter],
        lr: float = 3e-3,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not (state := self.state[weight]):
                    state.update(step=0, momentum=torch.zeros_like(as_real(weight.grad)))
                state["step"] += 1
                is_wide = weight.ndim > 1 and min(len(weight), weight.shape[1:].numel()) > 8
                is_matrix = is_wide and not weight.is_complex()
                alike[weight.shape if is_matrix else None].append(weight)
            for shape, weights in alike.items():
                self._update(weights, group, adam=shape is None)
        return loss

    def _update(self, weights: list[Any], group: dict[str, Any], *, adam: bool) -> None:
        gradients, states = [as_real(w.grad) for w in weights], [self.state[w] for w in weights]
        weights = [as_real(weight) for weight in weights]
        first, second = group["betas"]
        momenta = [state["momentum"] for state in states]
        torch._foreach_lerp_(momenta, gradients, 1 - first)
        if adam:
            directions = _adam_directions(gradients, states, first, second)
        else:
            directions = _muon_directions(torch._foreach_lerp(gradients, momenta, first))
        if group["weight_decay"]:
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_sub_(weights, directions, alpha=group["lr"])


def as_real(values: Tensor) -> Tensor:
    """View a complex tensor as pairs of real numbers; a real tensor is returned as it is."""
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def _adam_directions(
    gradients: list[Tensor], states: list[dict], first: float, second: float
) -> Any:
    for state in states:
        if "squares" not in state:
            state["squares"] = torch.zeros_like(state["momentum"])
    squares = [state["squares"] for state in states]
    torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 1 - second)
    sizes = torch._foreach_div(squares, [1 - second ** state["step"] for state in states])
    torch._foreach_sqrt_(sizes)
    torch._foreach_add_(sizes, 1e-8)
    torch._foreach_mul_(sizes, [1 - first ** state["step"] for state in states])
    return torch._foreach_div([state["momentum"] for state in states], sizes)


def _muon_directions(momenta: Iterable[Tensor]) -> Any:
    stack = torch.stack(list(momenta))
    matrices = stack.flatten(2)
    directions = 0.2 * max(matrices.shape[1:]) ** 0.5 * orthogonalised(matrices)
    return directions.view(stack.shape).unbind()


def orthogonalised(matrices: Tensor) -> Tensor:
    """Push every singular value of a matrix, or a stack, towards 1 by five Newton-Schulz steps.

    They are taken in bfloat16 under a mixed precision, where the hardware has it.
    """
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalised(matrices.mT).mT.contiguous()
    x, device = matrices.reshape(-1, *matrices.shape[-2:]), matrices.device.type
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    if torch.is_autocast_enabled(device) and has_bfloat16(device):
        x = x.bfloat16()
    with torch.autocast(device, enabled=False):
        for _ in range(5):
            gram = x @ x.mT
            x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.to(matrices.dtype).view(matrices.shape)

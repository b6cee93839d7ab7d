"""Samplers, which draw a design in several passes of a network (flow, diffusion)."""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor

from topogan.errors import require_count
from topogan.registry import register

Denoise = Callable[[Tensor, float], Tensor]  # from a state and its time to a design's logits


@register("sampler", "euler")
def euler(denoise: Denoise, noise: Tensor, *, steps: int = 8) -> Tensor:
    """Follows a straight flow from the noise, at time 0, to a design of ±1, at time 1."""
    require_count("steps", steps, 1)
    state, times = noise, [(step / steps) ** 2 for step in range(steps)]  # the layout is set early
    for now, then in pairwise(times):
        velocity = (2 * denoise(state, now).sigmoid() - 1 - state) / (1 - now)
        state = state + (then - now) * velocity
    return denoise(state, times[-1])  # where the last step would end

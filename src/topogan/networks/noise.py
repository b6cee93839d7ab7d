"""Latent noise, which makes one draw differ from the next."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from topogan.errors import InputError, require_count

STYLE_SPREAD = 0.2  # of a draw around its style's centre; the centres have a spread of 1


class Noise(nn.Module):
    """Gaussian channels: a value an element, or a few along each side, smoothly interpolated.

    The channels take the `grids` in turn; a grid of 1 is one value for the whole domain. With
    `styles` every draw lies near one of that many fixed centres. The network then need not draw
    the blurred designs between two layouts, and draws that take the styles in turn miss none.
    """

    centres: Tensor

    def __init__(
        self, channels: int, grids: int | list[int] | None, styles: int, dimensions: int
    ) -> None:
        super().__init__()
        require_count("generator.noise", channels)
        require_count("generator.styles", styles)
        sides = [] if grids is None else grids if isinstance(grids, list) else [grids]
        for side in sides:
            require_count("generator.noise_grid", side, 1)
        if len(sides) > channels:
            raise InputError(
                f"generator.noise_grid is {grids}, but there are {channels} channels of noise.\n"
                f"Set generator.noise={len(sides)} or more, or give fewer grids."
            )
        if styles and not sides:
            raise InputError(
                "generator.styles needs smooth noise.\n"
                "Set generator.noise=12 'generator.noise_grid=[1,1,6]'."
            )
        self.channels, self.styles = channels, styles
        self.grids = [(side,) * dimensions for side in islice(cycle(sides), channels)]
        self.sizes = [math.prod(grid) for grid in self.grids]
        if styles:
            self.register_buffer("centres", torch.randn(styles, sum(self.sizes)))

    def forward(
        self, count: int, shape: Sequence[int], device: torch.device, seed: int | None = None
    ) -> Tensor:
        """Samples in a row take different styles, and so do consecutive seeds."""
        source = None if seed is None else torch.Generator(device).manual_seed(seed)
        gaussian = partial(torch.randn, count, generator=source, device=device, dtype=torch.float32)
        if not self.grids:
            return gaussian(self.channels, *shape)
        values = gaussian(sum(self.sizes))
        if self.styles:
            if seed is None:  # in a new order for each round, so that every two styles meet
                rounds = torch.rand(-(-count // self.styles), self.styles, device=device)
                style = rounds.argsort().flatten()[:count]
            else:
                style = torch.arange(count, device=device) + seed
            values = self.centres.to(values)[style % self.styles] + STYLE_SPREAD * values
        linear = "bilinear" if len(shape) == 2 else "trilinear"
        fields = [
            F.interpolate(latent.reshape(count, 1, *grid), tuple(shape), mode=linear)
            for latent, grid in zip(values.split(self.sizes, dim=1), self.grids, strict=True)
        ]
        return torch.cat(fields, dim=1)

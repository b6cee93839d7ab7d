"""Langelaar's filter (2016): what is left of a density when it is built layer by layer."""

import math
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from topogan.mechanics.postprocess.overhang import build_order
from topogan.mechanics.problem import Problem

NORM, ROUNDING = 40.0, 1e-4  # of the smooth maximum, and of the smooth minimum


def as_printed(problem: Problem, density: Tensor) -> Tensor:
    """Make no element denser than those under it allow. `density` is `(batch, *grid)`."""
    if problem.build_direction is None:
        return density
    axis, order = build_order(problem.build_direction, problem.empty)
    layers, count = list(density.unbind(axis)), 2 * problem.dimensions - 1
    root = 1 / (NORM - math.log2(count))  # so that a density of 0.5 stands on the same
    for below, above in pairwise(order):
        powers = layers[below].clamp(min=1e-6) ** NORM
        total = powers
        for side in range(1, problem.dimensions):
            padded, length = F.pad(powers, [0, 0] * (side - 1) + [1, 1]), powers.shape[-side]
            total = total + padded.narrow(-side, 0, length) + padded.narrow(-side, 2, length)
        support, wanted = total**root, layers[above]
        gap = ((wanted - support) ** 2 + ROUNDING).sqrt() - math.sqrt(ROUNDING)
        layers[above] = (wanted + support - gap) / 2
    return torch.stack(layers, axis).clamp(0, 1)

"""3D scenes as JSON data for `turning.js`, the rotatable viewer in a report's page."""

from base64 import b64encode
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from topogan.mechanics.geometry.resampling import coarsen_to_size
from topogan.mechanics.problem import Problem
from topogan.plots.colours import MATERIAL, SOLID
from topogan.plots.meshes import as_xyz
from topogan.plots.scenes import cut_level, marker_parts
from topogan.plots.solids import VIEWS

MAX_ELEMENTS = 64**3  # more would make the page large and the viewer slow
COORDINATE_STEPS = 8192  # of a 16-bit coordinate, along the longest side


def scene_data(problem: Problem, designs: dict[str, np.ndarray]) -> dict[str, Any]:
    """Encode a problem's markers, and each of its `designs`, by title, at one bit per element."""
    coarse = coarsen_to_size(problem, MAX_ELEMENTS)
    unit = max(coarse.shape) / COORDINATE_STEPS
    masks = {title: _max_pool(d >= cut_level(d), coarse.shape) for title, d in designs.items()}
    return {
        "size": coarse.shape[::-1],
        "angles": np.radians(next(iter(VIEWS.values()))).tolist(),
        "unit": unit,
        "colours": np.round([to_rgb(MATERIAL), to_rgb(SOLID)], 3).tolist(),
        "solid": _bits(coarse.solid) if coarse.solid.any() else "",
        "designs": [{"title": title, "bits": _bits(mask)} for title, mask in masks.items()],
        "marks": [
            {
                "corners": _base64(np.rint(part.mesh.points / unit).astype("<i2")),
                "colour": part.colours.round(3).tolist(),
                "opacity": part.opacity,
                "hidden": part.hidden,
            }
            for part in marker_parts(coarse)
        ],
    }


def _max_pool(material: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A coarse element is material if any of its fine ones is, so that no member breaks."""
    for axis, (old, new) in enumerate(zip(material.shape, shape, strict=True)):
        material = np.logical_or.reduceat(material, np.arange(new) * old // new, axis)
    return material


def _bits(elements: np.ndarray) -> str:
    return _base64(np.packbits(as_xyz(elements), bitorder="little"))


def _base64(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()

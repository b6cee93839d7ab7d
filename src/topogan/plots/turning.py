"""3D panels as plain data, for the script that lets a page's reader turn them."""

from base64 import b64encode
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from topogan.mechanics.geometry.resampling import at_most
from topogan.mechanics.problem import Problem
from topogan.plots.colours import MATERIAL, SOLID
from topogan.plots.meshes import upright
from topogan.plots.scenes import cut_level, marks
from topogan.plots.solids import VIEWS

MAX_ELEMENTS = 64**3  # more would make the page large and the turning slow
STEPS = 8192  # of a 16-bit coordinate, along the longest side


def turnable(problem: Problem, designs: dict[str, np.ndarray]) -> dict[str, Any]:
    """One problem's marks, and a bit an element for each of its designs, by title."""
    coarse = at_most(problem, MAX_ELEMENTS)
    unit = max(coarse.shape) / STEPS
    return {
        "size": coarse.shape[::-1],
        "angles": np.radians(next(iter(VIEWS.values()))).tolist(),
        "unit": unit,
        "colours": np.round([to_rgb(MATERIAL), to_rgb(SOLID)], 3).tolist(),
        "solid": _bits(coarse.solid) if coarse.solid.any() else "",
        "designs": [
            {"title": title, "bits": _bits(_pooled(density >= cut_level(density), coarse.shape))}
            for title, density in designs.items()
        ],
        "marks": [
            {
                "corners": _text(np.rint(part.mesh.points / unit).astype("<i2")),
                "colour": part.colours.round(3).tolist(),
                "opacity": part.opacity,
                "hidden": part.hidden,
            }
            for part in marks(coarse)
        ],
    }


def _pooled(material: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A coarse element is material if any of its fine ones is, so that no member breaks."""
    for axis, (old, new) in enumerate(zip(material.shape, shape, strict=True)):
        material = np.logical_or.reduceat(material, np.arange(new) * old // new, axis)
    return material


def _bits(elements: np.ndarray) -> str:
    return _text(np.packbits(upright(elements), bitorder="little"))


def _text(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()

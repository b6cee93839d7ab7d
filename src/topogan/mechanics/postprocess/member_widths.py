"""Measuring a black-and-white design's members by the discs or balls that fit in them."""

import math
from bisect import bisect_left

import numpy as np
from scipy import ndimage

from topogan.mechanics.geometry.resampling import resize

WIDTH_TOLERANCE = 0.5  # of an element: how exactly the width of a slanting member can be told
NEGLIGIBLE = 0.005  # the share of the material that may be thinner, as tips and slivers are
ZOOMS = {4: 2**19, 2: 2**23, 1: math.inf}  # samples along an element, and the most in all for each


def thinnest_width(material: np.ndarray) -> float:
    """Measure the largest disc that reaches nearly all the material: its diameter in elements.

    The outline is smoothed first. No disc reaches into a corner, so one as blunt as a square's
    is forgiven.
    """
    if not material.any():
        return 0.0
    fine, zoom = _smoothed(material[ndimage.find_objects(material.astype(np.uint8))[0]])
    room = ndimage.distance_transform_edt(fine)

    def fits(radius: float) -> bool:
        return _unreached(room, radius)[fine].mean() < NEGLIGIBLE

    radii = np.unique(room[fine])[::-1]
    return 2 * float(radii[bisect_left(radii, True, hi=len(radii) - 1, key=fits)]) / zoom


def thinner_than(material: np.ndarray, width: float) -> np.ndarray:
    """Mark the elements that no disc of this diameter reaches, as `thinnest_width` measures."""
    fine, zoom = _smoothed(material)
    unreached = _unreached(ndimage.distance_transform_edt(fine), width * zoom / 2)
    return material & unreached[(np.s_[1 + zoom // 2 : -1 : zoom],) * material.ndim]


def _smoothed(material: np.ndarray) -> tuple[np.ndarray, int]:
    """The material on a finer grid with a frame of void, and the samples along an element."""
    zoom = next(n for n, most in ZOOMS.items() if material.size * n**material.ndim <= most)
    fine = resize(material.astype(np.float32), tuple(zoom * side for side in material.shape))
    return np.pad(fine >= 0.5, 1), zoom


def _unreached(room: np.ndarray, radius: float) -> np.ndarray:
    if (cramped := room < radius).all():
        return cramped
    return ndimage.distance_transform_edt(cramped) > math.sqrt(room.ndim) * radius

"""Measuring a black-and-white design's members by the discs or balls that fit in them."""

import math
from bisect import bisect_left

import numpy as np
from scipy import ndimage

from topogan.mechanics.geometry.resampling import resize

NEGLIGIBLE = 0.005  # the share of the material that may be thinner, as tips and slivers are
ZOOMS = {4: 2**19, 2: 2**23, 1: math.inf}  # samples along an element, and the most in all for each


def thinnest_width(material: np.ndarray) -> float:
    """Measure the largest disc that reaches nearly all the material: its diameter in elements.

    The outline is smoothed first. No disc reaches into a corner, so one as blunt as a square's
    is forgiven.
    """
    if not material.any():
        return 0.0
    material = material[ndimage.find_objects(material.astype(np.uint8))[0]]
    zoom = next(n for n, most in ZOOMS.items() if material.size * n**material.ndim <= most)
    fine = resize(material.astype(np.float32), tuple(zoom * side for side in material.shape))
    fine = np.pad(fine >= 0.5, 1)
    room = ndimage.distance_transform_edt(fine)

    def fits(radius: float) -> bool:
        apart = ndimage.distance_transform_edt(room < radius)
        return (apart[fine] > math.sqrt(fine.ndim) * radius).mean() < NEGLIGIBLE

    radii = np.unique(room[fine])[::-1]
    return 2 * float(radii[bisect_left(radii, True, hi=len(radii) - 1, key=fits)]) / zoom

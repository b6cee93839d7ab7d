"""An exported outline or surface as elements again, on a grid `zoom` times as fine.

Elements that share a node carry load, so each gap is first widened until none can reach across.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from topogan.mechanics.fem.grid import elements_touching, half_lattice, in_picture_order
from topogan.mechanics.geometry.shapes import Mesh
from topogan.mechanics.geometry.thin_features import HALF_DIAGONAL, fine_centres, thin_gaps

if TYPE_CHECKING:
    from topogan.formats.exporters.outline import Outline
    from topogan.formats.exporters.surface import Surface


def fill_outline(outline: "Outline", shape: tuple[int, ...], zoom: int) -> np.ndarray:
    """Mark the fine elements inside an outline. `shape` is that of the design's grid."""
    import shapely

    part = outline.pieces - thin_gaps(outline.pieces, HALF_DIAGONAL / zoom)
    shapely.prepare(part)
    return in_picture_order(
        shapely.intersects_xy(part, *np.ix_(*fine_centres(shape, zoom).values()))
    )


def fill_surface(surface: "Surface", shape: tuple[int, ...], zoom: int) -> np.ndarray:
    """Mark the fine elements inside a surface, where `zoom` is 1 or 2."""
    mesh = Mesh(axes="xyz", points=surface.points, triangles=surface.triangles)
    # The surface was traced through points half an element apart, so every gap holds some of them.
    cut = elements_touching(_in_gaps(mesh.covers(half_lattice(shape, 0.01))), 3)
    if zoom == 1:
        cut = elements_touching(cut, 3)[::2, ::2, ::2]
    return in_picture_order(mesh.covers(fine_centres(shape, zoom)) & ~cut)


def _in_gaps(inside: np.ndarray) -> np.ndarray:
    """Mark the samples between two walls which are not joined within one sample's distance."""
    gaps = np.zeros(inside.shape, bool)
    windows = sliding_window_view(np.pad(inside, 1), (3, 3, 3))
    within_window = np.pad(ndimage.generate_binary_structure(3, 1)[None], [(1, 1)] + [(0, 0)] * 3)
    for step in np.eye(3, dtype=int):
        before, after = (..., *1 - step), (..., *1 + step)
        between = ~inside & windows[before] & windows[after]
        if between.any():
            labels = ndimage.label(windows[between], within_window)[0]
            gaps[between] |= labels[before] != labels[after]
    return gaps

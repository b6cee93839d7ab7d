"""A problem file's domain, passive regions and holes, as masks and as a drawing."""

import numpy as np
from scipy import ndimage

from topogan.errors import InputError
from topogan.formats.problems.frame import SIDE_KEYS, Frame
from topogan.formats.problems.typed_shapes import ShapeReader
from topogan.formats.problems.typed_values import read_entries
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Ball, Mesh, Shape

Axes = tuple[str, ...]
Labelled = dict[str, Shape]  # by the entry that each came from
Holes = dict[str, tuple[Ball, Ball | None]]  # likewise, each hole and its boss


def require_within(domain: Labelled, frame: Frame) -> None:
    """Refuse a mesh that the grid would cut off. Meshes are seldom drawn from the origin."""
    for label, mesh in domain.items():
        for axis in frame.counts if isinstance(mesh, Mesh) else ():
            (low, high), (start, end) = mesh.bounds(axis), frame.spans[axis]
            if max(start - low, high - end) > frame.side / 2:
                raise InputError(
                    f"{label}: the mesh runs from {axis}={low:g} to {high:g}, and the grid from "
                    f"{start:g} to {end:g}.\nLeave {SIDE_KEYS[axis]} out to fit the grid around "
                    "it, or give an origin to use only this part."
                )


def read_regions(
    document: dict, frame: Frame, reader: ShapeReader, domain: Labelled, holes: Holes, mirror: Axes
) -> tuple[np.ndarray, np.ndarray, Drawing | None]:
    """Return the masks `solid` and `empty`, and the exact shapes, for a `Problem`.

    Whatever lies outside the domain is empty, and empty wins over solid.
    """
    solid, empty = (read_entries(document, key, reader.read) for key in ("solid", "empty"))
    empty |= {label: hole for label, (hole, _) in holes.items()}
    solid |= {label: boss for label, (_, boss) in holes.items() if boss}
    void = _elements(empty, frame)
    if domain:
        void |= ~_elements(domain, frame)
    if void.all():
        raise InputError("empty: it leaves no element for the design.\nShrink it.")
    filled, mirrored = _elements(solid, frame) & ~void, with_images(void, mirror)
    for label, (hole, boss) in holes.items():
        if boss and not (frame.covered(boss) & ~frame.covered(hole)).any():
            raise InputError(
                f"{label}: the boss's ring is too thin to hold an element.\n"
                "Widen the boss, or use a smaller element_size."
            )
    if mirror:  # two sides that were drawn alike may still differ by an element
        filled &= ~(mirrored & ndimage.binary_dilation(void, np.ones([3] * void.ndim)))

    def exact(shapes: Labelled) -> tuple[Shape, ...]:
        return tuple(map(frame.in_elements, shapes.values()))

    drawing = Drawing(domain=exact(domain), solid=exact(solid), empty=exact(empty))
    drawing = drawing.standing_for(with_images(filled, mirror), mirrored)
    return filled, mirrored, drawing if domain or solid or empty else None


def _elements(shapes: Labelled, frame: Frame) -> np.ndarray:
    mask = np.zeros(frame.shape, dtype=bool)
    for label, shape in shapes.items():
        if not (inside := frame.covered(shape)).any():
            raise InputError(
                f"{label}: no element has its centre in this region.\nPut it on the grid "
                f"({frame.spans_text()}), and make it wider or element_size smaller."
            )
        mask |= inside
    return mask

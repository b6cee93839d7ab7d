"""A problem file's domain, regions and holes, as masks and as a drawing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from topogan.errors import InputError, naming
from topogan.formats.problems.frame import SIDE_KEYS, Frame
from topogan.formats.problems.typed_shapes import ShapeReader
from topogan.formats.problems.typed_values import entries_of
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Ball, Mesh, Shape

Labelled = list[tuple[str, Shape]]  # each with the entry that it came from


class Hole(NamedTuple):
    label: str
    entry: dict
    shape: Ball
    boss: Ball | None


class Regions(NamedTuple):
    solid: np.ndarray
    empty: np.ndarray
    drawing: Drawing | None


def read_shapes(document: dict, section: str, reader: ShapeReader) -> Labelled:
    shapes = []
    for label, entry in entries_of(document, section):
        with naming(label):
            shapes.append((label, reader.read(entry)))
    return shapes


def read_holes(document: dict, reader: ShapeReader, others: Sequence[str]) -> list[Hole]:
    holes = []
    for label, entry in entries_of(document, "holes"):
        with naming(label):
            holes.append(Hole(label, entry, *reader.hole(entry, others)))
    return holes


def require_within(domain: Labelled, frame: Frame) -> None:
    """A mesh is seldom drawn from the origin, and would be cut off unnoticed."""
    for label, mesh in domain:
        for axis in frame.counts if isinstance(mesh, Mesh) else ():
            (low, high), (start, end) = mesh.bounds(axis), frame.spans[axis]
            if max(start - low, high - end) > frame.side / 2:
                raise InputError(
                    f"{label}: the mesh runs from {axis}={low:g} to {high:g}, and the grid from "
                    f"{start:g} to {end:g}.\nLeave {SIDE_KEYS[axis]} out to fit the grid around "
                    "it, or give an origin to use only this part."
                )


def regions_of(
    frame: Frame,
    mirror: Sequence[str],
    holes: Sequence[Hole],
    domain: Labelled,
    solid: Labelled,
    empty: Labelled,
) -> Regions:
    """Whatever lies outside the domain is empty, and empty wins over solid."""
    empty = empty + [(hole.label, hole.shape) for hole in holes]
    solid = solid + [(hole.label, hole.boss) for hole in holes if hole.boss]
    void = _elements(empty, frame)
    if domain:
        void |= ~_elements(domain, frame)
    if void.all():
        raise InputError("empty: it leaves no element for the design.\nShrink it.")
    filled, mirrored = _elements(solid, frame) & ~void, with_images(void, mirror)
    for label, _, hole, boss in holes:
        if boss and not (frame.covered(boss) & ~frame.covered(hole)).any():
            raise InputError(
                f"{label}: the boss's ring is too thin to hold an element.\n"
                "Widen the boss, or use a smaller element_size."
            )
    if mirror:  # two sides that were drawn alike may still differ by an element
        filled &= ~(mirrored & ndimage.binary_dilation(void, np.ones([3] * void.ndim)))

    def exact(shapes: Labelled) -> tuple[Shape, ...]:
        return tuple(frame.in_elements(shape) for _, shape in shapes)

    drawing = Drawing(domain=exact(domain), solid=exact(solid), empty=exact(empty))
    drawing = drawing.standing_for(with_images(filled, mirror), mirrored)
    return Regions(filled, mirrored, drawing if domain or solid or empty else None)


def _elements(shapes: Labelled, frame: Frame) -> np.ndarray:
    mask = np.zeros(frame.shape, dtype=bool)
    for label, shape in shapes:
        if not (inside := frame.covered(shape)).any():
            raise InputError(
                f"{label}: no element has its centre in this region.\nPut it on the grid "
                f"({frame.spans_text()}), and make it wider or element_size smaller."
            )
        mask |= inside
    return mask

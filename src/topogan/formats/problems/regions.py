"""A problem file's domain, passive regions and holes, as masks and as a drawing."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from topogan.errors import InputError, naming
from topogan.formats.problems.frame import SIDE_KEYS, Frame
from topogan.formats.problems.typed_shapes import ShapeReader, read_access
from topogan.formats.problems.typed_values import read_entries
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.lost_walls import find_lost_walls
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Ball, Mesh, Shape
from topogan.mechanics.geometry.thin_features import bridging, sample_room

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

    Whatever lies outside the domain is empty, and empty wins over solid. An element is also empty
    if it would join the two sides of a slit.
    """
    solid, empty = (read_entries(document, key, reader.read) for key in ("solid", "empty"))
    empty |= {label: hole for label, (hole, _) in holes.items()}
    solid |= _bosses(holes)
    if not (domain or solid or empty):
        return np.zeros(frame.shape, bool), np.zeros(frame.shape, bool), None
    void = _elements(empty, frame)
    if domain:
        void |= ~_elements(domain, frame)
    filled = _elements(solid, frame) & ~void
    for label, (hole, boss) in holes.items():
        if boss and not (frame.covered(boss) & ~frame.covered(hole)).any():
            raise InputError(
                f"{label}: the boss's ring is too thin to hold an element.\n"
                "Widen the boss, or use a smaller element_size."
            )
    ways_out = _ways_out(document, holes, frame, with_images(filled, mirror))
    for way in ways_out:
        void |= frame.covered(way)
    mirrored = with_images(void, mirror)
    if mirrored.all():
        cause = "with its mirror image it" if not void.all() else "it"
        raise InputError(f"empty: {cause} leaves no element for the design.\nShrink it.")
    # With a mirror, two sides that were drawn alike may still differ by an element.
    filled &= ~(mirrored & ndimage.binary_dilation(void, np.ones([3] * void.ndim)))
    if facing := _first_covering(solid, filled & mirrored, frame):
        raise InputError(
            f"{facing}: mirror puts an empty region on this solid one.\n"
            "Make the two sides agree, or leave mirror out."
        )

    def exact(shapes: Iterable[Shape]) -> tuple[Shape, ...]:
        return tuple(map(frame.in_elements, shapes))

    drawing = Drawing(
        domain=exact(domain.values()),
        solid=exact(solid.values()),
        empty=exact([*empty.values(), *ways_out]),
    )
    samples = sample_room(drawing, frame.shape, mirror)
    drawing = replace(drawing, lost=find_lost_walls(samples, ~mirrored))
    mirrored = mirrored | with_images(bridging(samples, ~mirrored), mirror)
    filled &= ~mirrored
    return filled, mirrored, drawing.standing_for(with_images(filled, mirror), mirrored)


def _ways_out(document: dict, holes: Holes, frame: Frame, filled: np.ndarray) -> list[Ball]:
    """List the cylinders that `access` keeps clear. None may cut into another hole's boss."""
    ways = []
    for label, entry in read_entries(document, "holes", dict).items():
        bore, boss = holes[label]
        with naming(label):
            for way in read_access(entry, boss or bore):
                ways.append(way)
                cut = frame.covered(way) & filled & ~frame.covered(boss or bore)
                if other := _first_covering(_bosses(holes), cut, frame):
                    raise InputError(
                        f"access would cut away the boss of {other}.\n"
                        "Use the other direction, or move one of the holes."
                    )
    return ways


def _bosses(holes: Holes) -> Labelled:
    return {label: boss for label, (_, boss) in holes.items() if boss}


def _first_covering(shapes: Labelled, marked: np.ndarray, frame: Frame) -> str | None:
    """The label of the first shape that covers a marked element."""
    covering = (label for label, shape in shapes.items() if (frame.covered(shape) & marked).any())
    return next(covering, None) if marked.any() else None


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

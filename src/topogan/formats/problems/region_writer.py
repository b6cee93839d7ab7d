"""A problem's passive regions as a file's entries: their exact shapes, or else boxes."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError
from topogan.formats.problems.boxes import box_ranges, find_boxes, tidy
from topogan.formats.problems.frame import Frame
from topogan.formats.problems.regions import read_regions
from topogan.formats.problems.typed_arrays import write_array
from topogan.formats.problems.typed_shapes import ShapeReader
from topogan.formats.problems.typed_values import MAX_ENTRIES, read_entries
from topogan.mechanics.geometry.drawing import Drawing
from topogan.mechanics.geometry.mirroring import with_images
from topogan.mechanics.geometry.shapes import Ball, Mesh, Polygon, Shape
from topogan.mechanics.problem import Problem

Sections = dict[str, list[dict]]


def write_regions(problem: Problem, frame: Frame) -> tuple[Sections, dict[str, Any], bool]:
    """Return the regions' sections, their `arrays`, and whether every exact shape was kept."""
    masks = {"solid": problem.solid, "empty": problem.empty}
    if problem.drawing:
        with suppress(InputError):  # a drawing that was moved or coarsened may not fit its masks
            sections, complete = _drawn(problem.drawing, frame)
            found = _read_back(sections, frame, problem)
            if not complete:
                for name, mask in masks.items():
                    sections[name] += _boxes(mask & ~found[name], frame)
                found = _read_back(sections, frame, problem)
            if all(np.array_equal(found[name], mask) for name, mask in masks.items()):
                return sections, {}, complete
    boxes = {name: _boxes(mask, frame) for name, mask in masks.items()}
    arrays = {name: write_array(masks[name]) for name in masks if len(boxes[name]) > MAX_ENTRIES}
    return {name: boxes[name] for name in masks if name not in arrays}, arrays, not problem.drawing


def _boxes(mask: np.ndarray, frame: Frame) -> list[dict]:
    boxes = islice(find_boxes(mask), MAX_ENTRIES + 1)
    return [box_ranges(box, frame, nodes=False) for box in boxes]


def _read_back(sections: Sections, frame: Frame, problem: Problem) -> dict[str, np.ndarray]:
    reader, mirror = ShapeReader("".join(frame.counts), Path(), frame.spans), tuple(problem.mirror)
    domain = read_entries(sections, "domain", reader.read)
    holes = read_entries(sections, "holes", lambda entry: reader.hole(entry, ()))
    solid, empty, _ = read_regions(sections, frame, reader, domain, holes, mirror)
    return {"solid": with_images(solid, mirror), "empty": empty}


def _drawn(drawing: Drawing, frame: Frame) -> tuple[Sections, bool]:
    """The entries of the shapes that can be typed, and whether those are all."""
    sections: Sections = {"domain": [], "solid": [], "empty": [], "holes": []}
    complete, move = True, {axis: (axis, frame.side, start) for axis, start in frame.origin.items()}
    for name in ("domain", "solid", "empty"):
        shapes = getattr(drawing, name)
        typed = [shape for shape in shapes if _can_be_typed(shape, name)]
        if len(typed) < len(shapes):
            complete, typed = False, [] if name == "domain" else typed
        for shape in (shape.moved(move) for shape in typed):
            if frame.covered(shape).any():  # a hole's way out may lie beyond the grid
                for entry, is_opening in _entries(shape, frame):
                    sections["empty" if is_opening else name].append(entry)
    for entry in [entry for entry in sections["empty"] if "circle" in entry]:
        sections["empty"].remove(entry)
        sections["holes"].append(hole := _flat(entry))
        for other in sections["solid"]:
            boss = _flat(other) if "circle" in other else {"diameter": 0}
            if boss["diameter"] > hole["diameter"] and boss == hole | {
                "diameter": boss["diameter"]
            }:
                hole["boss"] = boss["diameter"]
                sections["solid"].remove(other)
                break
    return sections, complete


def _can_be_typed(shape: Shape, section: str) -> bool:
    """A mesh needs its file. A picture's openings can only be cut from the domain."""
    has_openings = isinstance(shape, Polygon) and len(shape.rings) > len(shape.pieces)
    return not isinstance(shape, Mesh) and (section == "domain" or not has_openings)


def _entries(shape: Shape, frame: Frame) -> Iterator[tuple[dict, bool]]:
    """Yield a shape's entries, each with whether it is an opening in the shape."""

    def tidied(lengths: Any) -> list[float]:
        return [tidy(length, frame.side) for length in lengths]

    spans = {axis: tidied(shape.spans[axis]) for axis in sorted(shape.spans)}
    if not shape.axes:
        yield spans, False
        return
    axes, points = sorted(shape.axes), shape.points[:, np.argsort(list(shape.axes))]
    if isinstance(shape, Ball):
        ball = dict(zip([*axes, "diameter"], tidied([*points[0], 2 * shape.radius]), strict=True))
        yield {"sphere" if len(axes) == 3 else "circle": ball, **spans}, False
    elif isinstance(shape, Polygon):
        if "z" in axes and not spans:  # only its range says along which axis a prism runs
            spans = {axis: tidied(ends) for axis, ends in frame.spans.items() if axis not in axes}
        for ring, (start, end) in enumerate(pairwise(shape.rings)):
            corners = list(map(tidied, points[start : end - 1]))
            yield {"polygon": corners, **spans}, ring not in shape.pieces


def _flat(entry: dict) -> dict:
    """A circle's entry in the form of a hole's."""
    keys = {**entry, **entry["circle"]}
    return {key: keys[key] for key in (*"xyz", "diameter") if key in keys}

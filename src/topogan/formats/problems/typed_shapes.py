"""The shape that an entry of a problem file describes, in the file's own coordinates."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from topogan.errors import InputError, naming
from topogan.extras import require_extra
from topogan.formats.problems.frame import Spans
from topogan.formats.problems.shape_files import read_mesh, read_silhouette
from topogan.formats.problems.typed_values import (
    as_list,
    as_mapping,
    as_number,
    as_range,
    check_keys,
    comma_hint,
    only_in_3d,
)
from topogan.mechanics.geometry.shapes import Ball, Polygon, Shape

FIGURES = ("circle", "polygon", "picture", "sphere", "mesh")  # the last two are for 3D
IN_FILES = ("picture", "mesh")
FARTHEST = 1e15  # beyond this, the arithmetic on a coordinate could overflow


@dataclass(frozen=True)
class ShapeReader:
    """Reads shapes. Paths start in `folder`, and by default a picture covers all of `grid`."""

    axes: str
    folder: Path | None
    grid: Spans

    @property
    def figures(self) -> tuple[str, ...]:
        return FIGURES if len(self.axes) == 3 else FIGURES[:3]

    def refuse_in_2d(self, entry: dict, **remedies: str) -> None:
        """In a 2D problem, refuse each of these keys with its remedy."""
        for key, remedy in remedies.items():
            if key in entry and len(self.axes) == 2:
                raise only_in_3d(key, remedy)

    def read(self, entry: dict, others: Collection[str] = ()) -> Shape:
        """Read a figure, or else a box. The entry may also have the keys in `others`."""
        self.refuse_in_2d(entry, z="remove z", sphere="write circle", mesh="use a polygon")
        kinds = [kind for kind in FIGURES if kind in entry]
        if len(kinds) > 1:
            raise InputError(f"{' and '.join(kinds)} are in one entry.\nGive each its own.")
        check_keys(entry, [], [*self.axes, *self.figures, *others])
        spans = {axis: _span(entry[axis], axis) for axis in self.axes if axis in entry}
        if kinds:
            return getattr(self, f"_{kinds[0]}")(entry[kinds[0]], spans)
        if list(spans) == ["x", "y"] and "z" in self.axes:
            low, high = self.grid.get("z", (0, 10))
            through = "goes all the way through" if "z" in self.grid else "is an example"
            raise InputError(f"z is missing.\nAdd it; z: [{low:g}, {high:g}] {through}.")
        check_keys(spans, self.axes)
        return Shape(spans=spans)

    def hole(self, entry: dict, others: Collection[str]) -> tuple[Ball, Ball | None]:
        """Read a hole and its boss. In 3D it runs along the axis that is absent or has a range."""
        self.refuse_in_2d(entry, z="remove z", access="remove access: a plate's holes are open")
        check_keys(entry, [], [*self.axes, "diameter", "radius", "boss", "access", *others])
        across = [a for a in self.axes if a in entry and not isinstance(entry[a], list)]
        if len(across) != 2:
            along = ", and z: [0, 10] or nothing for the axis it runs along" * (len(self.axes) - 2)
            raise InputError(
                f"a hole's centre takes two numbers.\nWrite it like x: 15, y: 15{along}."
            )
        spans = {a: _span(entry[a], a) for a in self.axes if a in entry and a not in across}
        centre = np.array([[_coordinate(entry[axis], axis) for axis in across]])
        hole = Ball(spans=spans, axes="".join(across), points=centre, radius=_radius(entry))
        if entry.get("boss") is None:
            return hole, None
        if (boss := _coordinate(entry["boss"], "boss")) <= 2 * hole.radius:
            raise InputError(
                f"boss is {boss:g}, but the hole's diameter is {2 * hole.radius:g}.\n"
                "Give the boss's outer diameter, which is the larger."
            )
        return hole, replace(hole, radius=boss / 2)

    def _circle(self, circle: Any, spans: Spans) -> Ball:
        """Read a circle. In 3D it is a cylinder along the absent axis, which may have a range."""
        circle = as_mapping(circle)
        self.refuse_in_2d(circle, z="remove z")
        across = "".join(axis for axis in self.axes if axis in circle or len(self.axes) == 2)
        if len(across) != 2:
            raise InputError(
                "a circle takes two of x, y and z, and runs along the third.\n"
                "Write it like {circle: {x: 8, y: 4, radius: 2}}, or use a sphere with all three."
            )
        return _ball(circle, across, spans)

    def _sphere(self, sphere: Any, spans: Spans) -> Ball:
        return _ball(as_mapping(sphere), self.axes, spans)

    def _polygon(self, corners: Any, spans: Spans) -> Polygon:
        """Read a polygon. In 3D it is a prism along z, or along the one axis that has a range."""
        require_extra("cad", "a polygon", "shapely")
        import shapely

        pairs = isinstance(corners, list) and all(
            isinstance(corner, list) and len(corner) == 2 for corner in corners
        )
        if not pairs or len(corners) < 3:
            hint = max((comma_hint(corner, 2) for corner in as_list(corners)), default="")
            raise InputError(
                f"polygon is {corners!r:.60}.\n"
                f"List three corners or more, like polygon: [[0, 0], [40, 0], [0, 30]].{hint}"
            )
        figure = shapely.Polygon([[_coordinate(c, "polygon") for c in pair] for pair in corners])
        if not figure.is_valid:
            raise InputError(
                f"the polygon crosses itself or has no area ({shapely.is_valid_reason(figure)}).\n"
                "List its corners in their order around the outline."
            )
        along = next(iter(spans)) if len(self.axes) == 3 and len(spans) == 1 else "z"
        _refuse_ranges(spans, across := self.axes.replace(along, ""))
        return Polygon.of(figure, across, spans)

    def _picture(self, name: Any, spans: Spans) -> Polygon:
        """A silhouette from the front. It fills the ranges of x and y, by default the grid's."""
        box = {**self.grid, **spans}
        if not box.keys() >= {"x", "y"}:
            raise InputError("a picture has no size of its own.\nGive width and height.")
        path = self._path(name, "picture", "part.png")
        with naming(name):
            figure = read_silhouette(path, box["x"], box["y"])
        return Polygon.of(figure, "xy", {"z": spans["z"]} if "z" in spans else {})

    def _mesh(self, name: Any, spans: Spans) -> Shape:
        path = self._path(name, "mesh", "part.stl")
        with naming(name):
            return read_mesh(path, spans)

    def _path(self, name: Any, key: str, example: str) -> Path:
        if not isinstance(name, str):
            raise InputError(f"{key} is {name!r:.60}.\nGive a file, like {key}: {example}.")
        if self.folder is None:
            raise InputError(
                f"{key} names the file {name!r:.60}, which cannot be opened from here.\n"
                "Start from the problem file: topogan studio problem=FILE, or tg.studio(FILE)."
            )
        path = resolve_path(name, self.folder)
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib's could raise)
            raise InputError(
                f"{name}: no such file.\nCheck the path, which starts in the problem file's folder."
            )
        return path


def resolve_path(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111


def read_access(entry: dict, cylinder: Ball) -> tuple[Ball, ...]:
    """Continue a hole's boss, or its bore, in each direction that its `access` names."""
    if entry.get("access") is None:
        return ()
    along = next(axis for axis in "xyz" if axis not in cylinder.axes)
    low, high = cylinder.spans.get(along, (-FARTHEST, FARTHEST))
    hair = 1e-6 * cylinder.radius  # an element whose centre is on the boss's face stays in it
    spans = {f"+{along}": (high + hair, FARTHEST), f"-{along}": (-FARTHEST, low - hair)}
    typed = [
        str(way).replace("−", "-").replace(" ", "").lower() for way in as_list(entry["access"])
    ]
    if not typed or not set(typed) <= set(spans):
        raise InputError(
            f"access is {entry['access']!r:.60}, and the hole runs along {along}.\n"
            f"Use +{along}, -{along} or both, as in [+{along}, -{along}]."
        )
    return tuple(replace(cylinder, spans={along: spans[way]}) for way in typed)


def _ball(ball: dict, axes: str, spans: Spans) -> Ball:
    check_keys(ball, axes, ["radius", "diameter"])
    _refuse_ranges(spans, axes)
    centre = np.array([[_coordinate(ball[axis], axis) for axis in axes]])
    return Ball(spans=spans, axes=axes, points=centre, radius=_radius(ball))


def _radius(entry: dict) -> float:
    keys = [key for key in ("radius", "diameter") if key in entry]
    if len(keys) != 1:
        cause = "radius and diameter are both given" if keys else "diameter is missing"
        raise InputError(f"{cause}.\nGive either a diameter or a radius.")
    if (size := _coordinate(entry[keys[0]], keys[0])) < 0:
        raise InputError(f"{keys[0]} is {size:g}.\nUse a positive length.")
    return size if keys == ["radius"] else size / 2


def _span(typed: Any, axis: str) -> tuple[float, float]:
    low, high = np.clip(as_range(typed, axis), -FARTHEST, FARTHEST).tolist()
    return low, high


def _coordinate(typed: Any, key: str) -> float:
    if abs(number := as_number(typed, key)) > FARTHEST:
        raise InputError(f"{key} is {number:g}, far off the grid.\nUse the unit of width.")
    return number


def _refuse_ranges(spans: Spans, across: str) -> None:
    for axis in sorted(spans.keys() & set(across)):
        raise InputError(
            f"unknown key {axis!r} beside this shape.\n"
            "Remove it: a range only shortens a cylinder or a prism, along its length."
        )

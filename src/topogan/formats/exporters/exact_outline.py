"""A 2D design's outline, with its problem's domain, regions and holes as they were drawn."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import shapely

from topogan.errors import InputError
from topogan.formats.exporters.margins import extend_into_regions
from topogan.formats.exporters.outline import BLUR, Circle, Outline, trace
from topogan.formats.problems.shape_files import mask_to_polygons
from topogan.mechanics.geometry.shapes import Ball, Polygon, Shape
from topogan.mechanics.postprocess.member_widths import thinnest_width
from topogan.mechanics.problem import Problem

# All in elements.
QUARTER_CHORDS = 64  # which miss a circle by under 0.01% of its radius
PRECISION = 2e-4  # nearer points would coincide in an STL file
MOST_BLUR = 1.2  # it irons out the elements' steps along a slanting member
SLIVER = 0.2  # the area of a gap, or half the width of a piece, that two outlines may leave


def trace_part(problem: Problem, density: np.ndarray, level: float | None) -> Outline:
    """Trace a 2D design's outline at `level`, with the problem's passive regions kept exact.

    A real part with thick members is smoothed more, if that closes no gap and cuts no member.
    """
    outline = _with_regions(problem, density, level, BLUR)
    if problem.has_units and (blur := min(thinnest_width(density >= 0.5) / 3.3, MOST_BLUR)) > BLUR:
        with suppress(InputError):
            smoother = _with_regions(problem, density, level, blur)
            if _holes_by_piece(smoother) == _holes_by_piece(outline):
                return smoother
    return outline


def _holes_by_piece(outline: Outline) -> list[int]:
    return sorted(len(piece.interiors) for piece in outline.pieces.geoms)


def _with_regions(
    problem: Problem, density: np.ndarray, level: float | None, blur: float
) -> Outline:
    if not (problem.solid | problem.empty).any() and problem.drawing is None:
        return trace(density, level, blur)
    free = extend_into_regions(density, problem)
    if problem.solid.any() and free.max() <= (level or 0):
        drawn = Outline(shapely.MultiPolygon(), level or 0.5)
    else:
        drawn = trace(free, level, blur)
    solid, empty = _regions(problem)
    filled = [
        shapely.Polygon(piece.exterior, [r for r in piece.interiors if _area(r) > SLIVER])
        for piece in _polygons(drawn.pieces | solid)
    ]
    cut = shapely.set_precision(shapely.union_all(filled) - empty, PRECISION)
    pieces = [piece for piece in _polygons(cut) if not piece.buffer(-SLIVER).is_empty]
    if not pieces:
        raise InputError("the design has no material outside its empty regions.\nCheck problem=.")
    whole = shapely.orient_polygons(shapely.MultiPolygon(pieces))
    return Outline(whole, drawn.level, tuple(_circles(problem)))


def _regions(problem: Problem) -> tuple[Any, Any]:
    """The solid and the empty regions for Shapely. Without a drawing, they are whole elements."""
    drawing, size = problem.drawing, np.array(problem.shape[::-1])
    if drawing is None:
        return mask_to_polygons(problem.solid), mask_to_polygons(problem.empty)
    grid = shapely.box(0, 0, *size)
    solid, empty = (_union(shapes, size) & grid for shapes in (drawing.solid, drawing.empty))
    if drawing.domain:
        empty |= grid - _union(drawing.domain, size)
    for axis in problem.mirror:
        across = np.array([axis == "x", axis == "y"])
        images = shapely.transform([solid, empty], lambda xy, a=across: np.where(a, size - xy, xy))
        solid, empty = shapely.union([solid, empty], images)
    return solid, empty


def _union(shapes: Iterable[Shape], size: np.ndarray) -> Any:
    figures = []
    for shape in shapes:
        if isinstance(shape, Ball):
            figures.append(shapely.Point(_centre(shape)).buffer(shape.radius, QUARTER_CHORDS))
        elif isinstance(shape, Polygon):
            figures.append(shape.figure("xy"))
        else:
            corners = np.transpose([shape.bounds(axis) for axis in "xy"]).clip(-1, size + 1)
            figures.append(shapely.box(*corners.ravel()))
    return shapely.union_all(figures)


def _circles(problem: Problem) -> Iterator[Circle]:
    if (drawing := problem.drawing) is None:
        return
    for shape in (*drawing.empty, *drawing.solid, *drawing.domain):
        if isinstance(shape, Ball):
            x, y = _centre(shape)
            xs = [x, problem.width - x][: 1 + ("x" in problem.mirror)]
            ys = [y, problem.height - y][: 1 + ("y" in problem.mirror)]
            yield from (Circle(x, y, shape.radius) for x in xs for y in ys)


def _centre(ball: Ball) -> list[float]:
    return [float(ball.points[0, ball.axes.index(axis)]) for axis in "xy"]


def _polygons(figure: Any) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(figure))
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def _area(ring: Any) -> float:
    return shapely.Polygon(ring).area

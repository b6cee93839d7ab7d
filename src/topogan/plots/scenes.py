"""The meshes in a picture of a 3D problem: material, passive regions, supports and loads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgb

from topogan.mechanics.fem.grid import corners, nodes_touching
from topogan.mechanics.problem import Problem
from topogan.plots.colours import (
    EMPTY,
    GRAVITY,
    LOAD,
    MATERIAL,
    OUTPUT,
    ROLLER,
    SOLID,
    SPRING,
    SUPPORT,
)
from topogan.plots.meshes import Mesh, arrows, as_xyz, cubes, rectangles, surface_mesh, walls

MAX_ARROWS, MAX_SUPPORTS, MAX_SOURCES = 25, 130, 64
REACH = 0.2  # the longest arrow, as a share of the longest side


class Part(NamedTuple):
    """A mesh with one RGB colour, or one per face. `hidden` is its opacity where occluded."""

    mesh: Mesh
    colours: np.ndarray
    opacity: float = 1.0
    hidden: float = 0.0


def cut_level(density: np.ndarray) -> float:
    """The density threshold: 0.5, or lower if 0.5 would hide over half of the design's volume."""
    volume = density.sum()
    if 2 * np.count_nonzero(density >= 0.5) >= volume:
        return 0.5
    return min(float(np.quantile(density, 1 - volume / density.size, method="higher")), 0.5)


def material_part(problem: Problem, material: np.ndarray) -> tuple[Part, np.ndarray]:
    """The material's surface, and for each face its element's index in the flattened grid."""
    mesh, owners = surface_mesh(as_xyz(material), as_xyz(problem.solid))
    elements = as_xyz(np.arange(material.size).reshape(material.shape)).ravel()[owners]
    colours = np.where(problem.solid.ravel()[elements, None], to_rgb(SOLID), to_rgb(MATERIAL))
    return Part(mesh, colours), elements


def marker_parts(problem: Problem) -> list[Part]:
    """The markers of supports, loads and empty regions, opaque ones first."""
    parts = [*_loads(problem, problem.loads, LOAD), *_supports(problem), *_extras(problem)]
    if problem.drawing and problem.drawing.domain:  # the empty outside would veil the whole part
        parts.append(_part(walls(as_xyz(~problem.empty)), EMPTY, 0.15))
    else:
        parts.append(_part(walls(as_xyz(problem.empty)), EMPTY, 0.3))
    return sorted((part for part in parts if len(part.mesh.quads)), key=lambda part: -part.opacity)


def _part(quads: np.ndarray, colour: str, opacity: float = 1.0, hidden: float = 0.0) -> Part:
    return Part(Mesh.faceted(quads), np.array(to_rgb(colour)), opacity, hidden)


def _supports(problem: Problem) -> Iterator[Part]:
    """A sheet where whole element faces are fixed, and a cube on every other fixed node."""
    fixed, side = as_xyz(problem.fixed).copy(), max(problem.shape)
    for pin in problem.pins:  # like a roller, it leaves a motion free
        fixed[0] &= ~as_xyz(pin.wall)
    for colour, opacity in ((SUPPORT, 0.55), (ROLLER, 0.3)):
        nodes = _select_supports(fixed, colour)
        covered, sheets = np.zeros_like(nodes), []
        for axis in range(3):
            # With `axis` in front, the faces across it are the elements of a stack of 2D grids.
            fixed_faces = np.logical_and.reduce(corners(np.moveaxis(fixed, axis + 1, 1)))
            faces = _select_supports(fixed_faces, colour)
            sheets.append(rectangles(np.moveaxis(faces, 0, axis), axis))
            for corner in corners(np.moveaxis(covered, axis, 0)):
                corner |= faces
        if covered.sum() > max(0.015 * side**2, 9):  # a smaller sheet would be overlooked
            yield _part(np.concatenate(sheets), colour, opacity, 0.12)
            nodes &= ~covered
        places = _subsample(nodes, MAX_SUPPORTS)
        yield _part(cubes(places, side * (0.04 if len(places) < 8 else 0.022)), colour, 1, 0.3)


def _select_supports(fixed: np.ndarray, colour: str) -> np.ndarray:
    """Where all DOFs are fixed, for `SUPPORT`; or only some of them, for `ROLLER`."""
    clamped = np.logical_and.reduce(fixed)
    return clamped if colour == SUPPORT else np.logical_or.reduce(fixed) & ~clamped


def _extras(problem: Problem) -> Iterator[Part]:
    """Cubes for springs, and arrows: for outputs, and beside the grid for gravity and building."""
    size, reach = np.array(problem.shape[::-1]), REACH * max(problem.shape)
    if problem.outputs is not None:
        yield from _loads(problem, problem.outputs[None], OUTPUT)
    if problem.springs is not None:
        places = _subsample(as_xyz(np.logical_or.reduce(problem.springs > 0)), MAX_SUPPORTS)
        yield _part(cubes(places, reach * (0.22 if len(places) < 8 else 0.11)), SPRING, 1, 0.3)
    built = problem.build_direction or ""
    upward = [(built == f"+{axis}") - (built == f"-{axis}") for axis in "xyz"]
    for vector, corner, colour in (
        (problem.gravity, size, GRAVITY),
        (upward, size * [0, 0, 1], SPRING),
    ):
        if vector and any(vector):
            arrow = reach * np.divide(vector, np.linalg.norm(vector))
            middle = corner + np.sign(corner - size / 2) * reach * [0.3, -0.5, 0.3]
            yield _part(
                arrows((middle - arrow / 2)[None], arrow[None], 0.04 * reach), colour, 1, 0.3
            )


def _loads(problem: Problem, cases: np.ndarray, colour: str) -> Iterator[Part]:
    size, reach = np.array(problem.shape[::-1]), REACH * max(problem.shape)
    cases = as_xyz(cases)
    if not problem.physics.vector_valued:
        places = _subsample(np.asarray(cases.any(axis=(0, 1))), MAX_SOURCES)
        yield _part(cubes(places, reach * (0.2 if len(places) < 8 else 0.07)), colour, 1, 0.3)
        return
    room = as_xyz(nodes_touching(~problem.empty))
    meshes = []
    for loads in cases:
        places = _subsample(np.logical_or.reduce(loads), MAX_ARROWS)
        if not len(places):
            continue
        forces = loads[:, *places.T].T / np.abs(loads[:, *places.T]).max()
        sizes = np.maximum(np.linalg.norm(forces, axis=1, keepdims=True), 1e-300)
        vectors = forces / sizes * reach * np.maximum(sizes / sizes.max(), 0.4)

        # A force that pushes on a surface ends there, so that its arrow is not buried.
        ends = np.rint([places + vectors / 2, places - vectors / 2]).astype(int)
        ahead, behind = (
            ((end >= 0) & (end <= size)).all(axis=1) & room[*end.clip(0, size).T] for end in ends
        )
        tails = places - vectors * (ahead & ~behind)[:, None]
        meshes.append(arrows(tails, vectors, reach * (0.04 if len(places) < 8 else 0.025)))
    if meshes:
        yield _part(np.concatenate(meshes), colour, 1, 0.3)


def _subsample(nodes: np.ndarray, most: int) -> np.ndarray:
    """The marked nodes' coordinates. Above `most`, keep the most central of each lattice cell."""
    places = np.argwhere(nodes)
    if len(places) <= most:
        return places
    offsets = places - places.min(axis=0) + 0.5
    extent = np.ptp(places, axis=0) + 1
    spacing = (len(places) / most) ** (1 / 3)
    while True:
        counts = np.ceil(extent / spacing).astype(int)
        within, cells = np.modf(offsets * counts / extent)
        keys = np.ravel_multi_index(tuple(cells.astype(int).T), counts)
        if np.count_nonzero(np.bincount(keys)) <= most:
            order = np.argsort(((within - 0.5) ** 2).sum(axis=1), kind="stable")
            return places[order[np.unique(keys[order], return_index=True)[1]]]
        spacing *= 1.15

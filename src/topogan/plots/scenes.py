"""What a picture of a 3D problem holds: its material, regions, supports and loads."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgb

from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.problem import Problem
from topogan.plots.colours import EMPTY, LOAD, MATERIAL, ROLLER, SOLID, SUPPORT
from topogan.plots.meshes import Mesh, arrows, cubes, rectangles, skin, upright, walls

MAX_ARROWS, MAX_SUPPORTS, MAX_SOURCES = 25, 130, 64
REACH = 0.2  # the longest arrow, as a share of the longest side


class Part(NamedTuple):
    """`colours` is one colour or one a face. `hidden` is the opacity behind something opaque."""

    mesh: Mesh
    colours: np.ndarray
    opacity: float = 1.0
    hidden: float = 0.0


def cut_level(density: np.ndarray) -> float:
    """0.5, or less for a design so pale that over half of its volume would vanish there."""
    volume = density.sum()
    if 2 * np.count_nonzero(density >= 0.5) >= volume:
        return 0.5
    return min(float(np.quantile(density, 1 - volume / density.size, method="higher")), 0.5)


def body(problem: Problem, material: np.ndarray) -> tuple[Part, np.ndarray]:
    """The material, and for each face the index of its element in the flattened grid."""
    mesh, owners = skin(upright(material), upright(problem.solid))
    elements = upright(np.arange(material.size).reshape(material.shape)).ravel()[owners]
    colours = np.where(problem.solid.ravel()[elements, None], to_rgb(SOLID), to_rgb(MATERIAL))
    return Part(mesh, colours), elements


def marks(problem: Problem) -> list[Part]:
    """Supports, loads and empty regions, the opaque ones first."""
    parts = [*_loads(problem), *_supports(problem)]
    if problem.drawing and problem.drawing.domain:  # whose outside would veil the whole part
        parts.append(_part(walls(upright(~problem.empty)), EMPTY, 0.15))
    else:
        parts.append(_part(walls(upright(problem.empty)), EMPTY, 0.3))
    return sorted((part for part in parts if len(part.mesh.quads)), key=lambda part: -part.opacity)


def _part(corners: np.ndarray, colour: str, opacity: float = 1.0, hidden: float = 0.0) -> Part:
    return Part(Mesh.faceted(corners), np.array(to_rgb(colour)), opacity, hidden)


def _supports(problem: Problem) -> Iterator[Part]:
    """A sheet where whole faces of elements are held, and a cube on each other node."""
    fixed = upright(problem.fixed)
    firm = np.logical_and.reduce(fixed)
    sheets: dict[str, list[np.ndarray]] = {SUPPORT: [], ROLLER: []}
    covered = {SUPPORT: np.zeros_like(firm), ROLLER: np.zeros_like(firm)}
    for axis in range(3):
        views = [
            tuple(np.roll([np.s_[:], first, second], axis))
            for first in (np.s_[:-1], np.s_[1:])
            for second in (np.s_[:-1], np.s_[1:])
        ]
        held = np.logical_and.reduce([fixed[:, *view] for view in views])
        kinds = {SUPPORT: held.all(axis=0), ROLLER: held.any(axis=0) & ~held.all(axis=0)}
        for colour, faces in kinds.items():
            sheets[colour].append(rectangles(faces, axis))
            for view in views:
                covered[colour][view] |= faces
    side = max(problem.shape)
    for colour, nodes in ((SUPPORT, firm), (ROLLER, np.logical_or.reduce(fixed) & ~firm)):
        corners = np.concatenate(sheets[colour])
        # A patch of a few faces would be overlooked as a sheet.
        large = covered[colour].sum() > max(0.015 * side**2, 9)
        if large:
            yield _part(corners, colour, 0.55 if colour == SUPPORT else 0.3, 0.12)
        places = _thinned(nodes & ~covered[colour] if large else nodes, MAX_SUPPORTS)
        yield _part(cubes(places, side * (0.04 if len(places) < 8 else 0.022)), colour, 1, 0.3)


def _loads(problem: Problem) -> Iterator[Part]:
    size, reach = np.array(problem.shape[::-1]), REACH * max(problem.shape)
    cases = upright(problem.loads)
    if not problem.physics.vector_valued:
        places = _thinned(np.asarray(cases.any(axis=(0, 1))), MAX_SOURCES)
        yield _part(cubes(places, reach * (0.2 if len(places) < 8 else 0.07)), LOAD, 1, 0.3)
        return
    room = upright(nodes_touching(~problem.empty))
    found = []
    for loads in cases:
        places = _thinned(np.logical_or.reduce(loads), MAX_ARROWS)
        if not len(places):
            continue
        forces = loads[:, *places.T].T / np.abs(loads[:, *places.T]).max()
        sizes = np.maximum(np.linalg.norm(forces, axis=1, keepdims=True), 1e-300)
        vectors = forces / sizes * reach * np.maximum(sizes / sizes.max(), 0.4)

        # A force that pushes on a surface ends there, so that its arrow is not buried.
        ends = np.rint([places + vectors / 2, places - vectors / 2]).astype(int)
        ahead, behind = (
            ((at >= 0) & (at <= size)).all(axis=1) & room[*at.clip(0, size).T] for at in ends
        )
        tails = places - vectors * (ahead & ~behind)[:, None]
        found.append(arrows(tails, vectors, reach * (0.04 if len(places) < 8 else 0.025)))
    yield _part(np.concatenate(found), LOAD, 1, 0.3)


def _thinned(nodes: np.ndarray, most: int) -> np.ndarray:
    """The places of the marked nodes; of too many, the most central in each cell of a lattice."""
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

"""The grids of the hierarchy, and the memory of a solve."""

import math
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from topogan.mechanics.solvers.multigrid.lanes import BLOCK

GHOSTS = 2  # layers of zeros around the real ones; such arrays are indexed by GHOSTS + layer
RIGHT, SCALE, FIRST, SECOND = range(4)  # a level's vectors; SCALE is 0 where nothing may move
STATE, RESIDUAL, DIRECTION, PRODUCT = range(4)  # those of conjugate gradients
MOST_LEVELS = 8


class Level(NamedTuple):
    """A grid of nodes with `stride` fine elements between them. Its layers are flat.

    A coarse element's matrix is `table` times its `moments`, which are sums of the fine moduli
    in it, weighted by `basis` along each axis. The fine level's moments are the moduli.
    """

    layers: int
    rows: int
    columns: int
    plane: int  # the length of one component of a layer
    parts: int  # components at a node
    stride: int
    vectors: np.ndarray
    moments: np.ndarray
    stencils: np.ndarray
    basis: np.ndarray
    table: np.ndarray


Levels = tuple[Level, ...]  # the last is repeated, so that one compiled function serves any depth


class System(NamedTuple):
    """What a solve needs besides its levels, which are float32. `bottom` is the last in float64."""

    fine: Level
    bottom: Level
    band: np.ndarray
    modulus: np.ndarray
    modes: np.ndarray  # the element's matrix between its modes
    single_modes: np.ndarray
    mirrored: bool  # whether there are three components, and the law is alike in a mirror
    diagonal: np.ndarray  # the element's, times the bound on Jacobi's eigenvalues
    fixed: np.ndarray
    springs: np.ndarray  # on the diagonal, laid out as `fixed`
    sprung: np.ndarray  # whether each layer has any; the others' `springs` are not read
    vectors: np.ndarray
    work: np.ndarray
    sums: np.ndarray  # dot products, layer by layer, so that threads do not change their rounding


def depth_for(nodes: tuple[int, ...], parts: int, effort: float) -> int:
    """How often to halve, until factoring what is left takes no more than `effort` products."""
    for depth in range(MOST_LEVELS - 1):
        if parts * math.prod(nodes) * _bandwidth(nodes, parts) ** 2 / 2 <= effort:
            return depth
        nodes = _halved(nodes)
    return MOST_LEVELS - 1


def new_system(nodes: tuple[int, ...], element: np.ndarray, depth: int) -> tuple[System, Levels]:
    parts, levels = len(element) // 8, []
    for index in range(depth + 1):
        levels.append(_level(nodes, element, 2**index, np.float32, stencils=0 < index < depth))
        nodes = _halved(nodes)
    fine, nodes = levels[0], levels[-1][:3]
    bottom = _level(nodes, element, 2**depth, np.float64, stencils=True)

    walsh = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 3)
    modes = walsh @ element.reshape(8, parts, 8, parts).transpose(1, 3, 0, 2) @ walsh / 64
    i, j, mode, other = np.indices(modes.shape)
    unlike = mode ^ (1 << i) != other ^ (1 << j)
    diagonal = element.diagonal()
    bound = np.linalg.eigvalsh(element / np.sqrt(np.outer(diagonal, diagonal)))[-1]
    system = System(
        fine=fine,
        bottom=bottom._replace(vectors=levels[-1].vectors),
        band=np.zeros((parts * math.prod(nodes), _bandwidth(nodes, parts))),
        modulus=zeros((fine.layers + 2 * GHOSTS, fine.plane), np.float64),
        modes=np.ascontiguousarray(modes),
        single_modes=np.ascontiguousarray(modes, np.float32),
        mirrored=bool(parts == 3 and np.abs(modes[unlike]).max() < 1e-14 * modes.max()),
        diagonal=bound * diagonal.reshape(8, parts),
        fixed=np.zeros(fine.vectors.shape[1:], bool),
        springs=np.zeros(fine.vectors.shape[1:]),
        sprung=np.zeros(fine.layers, bool),
        vectors=zeros(fine.vectors.shape, np.float64),
        work=zeros((fine.layers + 2 * GHOSTS, fine.plane), np.float64),
        sums=np.zeros((6, fine.layers)),
    )
    return system, (*levels, *[levels[-1]] * (MOST_LEVELS - len(levels)))


def zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Starting on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _halved(nodes: tuple[int, ...]) -> tuple[int, ...]:
    """After an odd number of elements the last coarse one reaches beyond the body."""
    return tuple(count // 2 + 1 for count in nodes)


def _bandwidth(nodes: tuple[int, ...], parts: int) -> int:
    return parts * (nodes[1] * nodes[2] + nodes[2] + 2)


def _level(
    nodes: tuple[int, ...], element: np.ndarray, stride: int, dtype: Any, *, stencils: bool
) -> Level:
    (layers, rows, columns), parts = nodes, len(element) // 8
    plane = -(-rows * columns // BLOCK) * BLOCK
    basis, table = _galerkin(element.tobytes(), stride)
    return Level(
        *(layers, rows, columns, plane, parts, stride),
        vectors=zeros((4, layers + 2 * GHOSTS, parts * plane), np.float32),
        moments=zeros((layers + 2 * GHOSTS, len(basis) ** 3 * plane), dtype),
        stencils=zeros((layers * stencils, parts * parts * 27 * plane), dtype),
        basis=basis,
        table=np.array(table, dtype, order="C"),
    )


@lru_cache(maxsize=256)
def _galerkin(element: bytes, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """A fine element's part in the coarse matrix is quadratic in its place along each axis.

    In Bernstein's basis no moment is negative, so nothing cancels when the void is 1e-9.
    """
    place = np.linspace(0, 1, stride)
    basis = np.array([(1 - place) ** 2, place * (1 - place), place**2])
    first, last = (np.array([1 - end, end]) for end in np.add([[0], [stride - 1]], [0, 1]) / stride)

    def both(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("ac,bd->abcd", left, right)

    factors = np.array(
        [both(first, first), both(first, last) + both(last, first), both(last, last)]
    )
    used = basis.any(axis=1)
    matrix, factors = np.frombuffer(element), factors[used]
    parts = math.isqrt(len(matrix)) // 8
    table = np.einsum(
        "paAkK,qbBlL,rcCmM,klmiKLMj->abcijpqrABC",
        *[factors] * 3,
        matrix.reshape(2, 2, 2, parts, 2, 2, 2, parts),
        optimize=["einsum_path", (0, 3), (0, 2), (0, 1)],
    )
    return basis[used], table.reshape(8, parts, parts, -1, 8)

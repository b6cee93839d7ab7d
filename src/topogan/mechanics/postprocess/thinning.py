"""Removing or adding elements one by one, never parting a piece or making a hinge."""

import heapq
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from topogan.mechanics.compiled import compiled, inner
from topogan.mechanics.geometry.mirroring import array_axes, with_images


def _bits(mask: ArrayLike) -> int:
    return int((1 << np.flatnonzero(mask)).sum())


# A solid element's 27 surroundings are the bits of an integer, layer by layer and row by row.
_PLACES = np.indices((3, 3, 3)) - 1
_CENTRE, _FACES = (_bits(np.abs(_PLACES).sum(axis=0) == steps) for steps in (0, 1))
_TOP, _LEFT = (_bits(axis == -1) for axis in _PLACES[1:])
_BOTTOM, _RIGHT = (_bits(axis == 1) for axis in _PLACES[1:])
_AT_CORNERS = tuple(
    _bits((_PLACES.T * corner >= 0).T.all(axis=0)) for corner in product((-1, 1), repeat=3)
)


def flip_to_count(
    material: np.ndarray,
    order: np.ndarray,
    locked: np.ndarray,
    count: float,
    *,
    hollow: bool,
    mirror: Sequence[str] = (),
) -> np.ndarray:
    """Remove the worst elements or add the best, as far as possible, until there are `count`.

    `order` has their flat indices, worst first. With `hollow` a plate may get holes.
    Mirror images change together, so the count may be missed by half of their number.
    """
    framed, within = np.pad(material, 1), (np.s_[1:-1],) * material.ndim
    index = np.arange(framed.size, dtype=np.int32).reshape(framed.shape)
    near = index[(np.s_[:3],) * material.ndim].ravel().astype(int)
    queue = index[within].ravel()[order[~with_images(locked, mirror).ravel()[order]]].astype(int)
    images = [index]
    for axis in array_axes(mirror):
        images += [np.flip(image, axis) for image in images]
    twins = np.stack(images, axis=-1).reshape(framed.size, -1)
    _flip(framed.ravel(), queue, near - near[len(near) // 2], twins, float(count), hollow)
    return framed[within]


@compiled
def _flip(
    framed: np.ndarray,
    order: np.ndarray,
    near: np.ndarray,
    twins: np.ndarray,
    count: float,
    hollow: bool,
) -> None:
    left, shrinking = abs(framed.sum() - count), framed.sum() > count
    queue = order if shrinking else order[::-1].copy()
    places, patch = np.full(len(framed), len(queue)), np.empty(len(near), np.bool_)
    places[queue] = np.arange(len(queue))
    freed, turn = [0][:0], 0  # a heap of the places passed over, whose surroundings have changed
    while 2 * left > twins.shape[1] and (freed or turn < len(queue)):
        if freed:
            element = queue[heapq.heappop(freed)]
        else:
            element, turn = queue[turn], turn + 1
        if framed[element] != shrinking:
            continue
        flipped = _flip_all(framed, twins[element], near, patch, hollow)
        left -= flipped
        for offset in near if flipped else near[:0]:
            if places[element + offset] < turn and framed[element + offset] == shrinking:
                heapq.heappush(freed, places[element + offset])


@inner
def _flip_all(
    framed: np.ndarray, elements: np.ndarray, near: np.ndarray, patch: np.ndarray, hollow: bool
) -> int:
    """Flip them all or none, and say how many. One on a mirror is listed more than once."""
    was, flipped = framed[elements[0]], 0
    for element in elements:
        if framed[element] != was:
            continue
        for index, offset in enumerate(near):
            patch[index] = framed[element + offset]
        if not (_may_flip_square(patch, hollow) if len(near) == 9 else _may_flip_cube(patch)):
            for undone in elements:
                framed[undone] = was
            return 0
        framed[element], flipped = not was, flipped + 1
    return flipped


@compiled
def _may_flip_square(patch: np.ndarray, hollow: bool) -> bool:
    """Whether the centre's neighbours form one run or a whole ring, so that it links nothing."""
    ring = (0, 1, 2, 5, 8, 7, 6, 3)
    changes = sides = 0
    for index in range(8):
        here, following = patch[ring[index]], patch[ring[(index + 1) % 8]]
        changes += here != following
        sides += here and index % 2 == 1
    enclosed = changes == 0 and sides == 4
    return (changes == 2 and sides > 0) or (enclosed and (hollow or not patch[4]))


@compiled
def _may_flip_cube(patch: np.ndarray) -> bool:
    """Whether what touches its faces holds together without it, and no corner becomes a hinge."""
    before = 0
    for index in range(27):
        before |= int(patch[index]) << index
    after = before ^ _CENTRE
    if not (before & _FACES and _joined(before & _FACES, before & ~_CENTRE)):
        return False
    for block in _AT_CORNERS:
        if not _joined(after & block, after & block) and _joined(before & block, before & block):
            return False
    return True


@compiled
def _joined(wanted: int, material: int) -> bool:
    """Whether the `wanted` cubes reach each other through the faces of `material`."""
    reached, last = wanted & -wanted, 0
    while reached != last:
        last = reached
        reached |= (last & ~_RIGHT) << 1 | (last & ~_LEFT) >> 1 | last << 9 | last >> 9
        reached = (reached | (last & ~_BOTTOM) << 3 | (last & ~_TOP) >> 3) & material
    return reached & wanted == wanted

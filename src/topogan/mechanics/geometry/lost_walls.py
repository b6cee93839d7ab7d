"""Walls and rods that a drawing has and the grid leaves out. `samples` is as in `thin_features`."""

import numpy as np
from scipy import ndimage

from topogan.mechanics.fem.grid import subdivide
from topogan.mechanics.geometry.thin_features import label_blocks
from topogan.mechanics.postprocess.connectivity import label_pieces

TIP_REACH = 3  # in elements: a sharp corner loses as much, and joins nothing
SPECK = 3  # fewer elements than this are no part of their own


def find_lost_walls(samples: np.ndarray, room: np.ndarray) -> tuple[tuple[float, ...], ...]:
    """For each lost wall or rod, the largest first, the centre of an element near its middle."""
    labels, _ = label_pieces(lost_material(samples, room))
    patches = map(np.transpose, ndimage.value_indices(labels, ignore_value=0).values())
    return tuple(
        tuple((patch[np.square(patch - patch.mean(axis=0)).sum(axis=1).argmin()] + 0.5).tolist())
        for patch in sorted(patches, key=len, reverse=True)
    )


def lost_material(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the elements outside `room` that hold a wall or a rod which the grid leaves out.

    The tip of a corner does not count: what is lost must join two places, or be long.
    """
    count, around = len(samples) // len(room), np.ones([3] * room.ndim)
    samples, room = np.pad(samples, count), np.pad(room, 1)  # a wall may lie along the rim
    lost = _thin(samples, room)
    near_room = ndimage.binary_dilation(room, around, TIP_REACH) if lost.any() else room
    patches, _ = label_pieces(ndimage.binary_dilation(lost, around))
    for label, bounds in enumerate(ndimage.find_objects(patches), start=1):
        box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounds)
        patch = lost[box] & (patches[box] == label)
        if patch.sum() >= SPECK and (patch & ~near_room[box]).any():
            continue
        fine = samples[*(slice(span.start * count, span.stop * count) for span in box)]
        if not _joins_or_parts(fine, room[box], ndimage.binary_dilation(patch, around, 2)):
            lost[box] &= ~patch
    return lost[(np.s_[1:-1],) * room.ndim]


def _thin(samples: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Mark the elements outside `room` that lie beside a wall, or hold material off its bulk."""
    elements, sides, _ = label_blocks(~samples, ~room)
    thin = np.zeros(room.shape, bool)
    # A wall is lost if two empty elements on opposite sides of it share a face.
    offsets = np.indices([2] * room.ndim).reshape(room.ndim, -1).T
    for first, second in np.argwhere(np.abs(offsets[:, None] - offsets).sum(axis=2) == 1):
        apart = (sides[:, first] != sides[:, second]) & sides[:, [first, second]].all(axis=1)
        thin.flat[elements[apart, first]] = True
    count = len(samples) // len(room)
    by_element = samples.reshape([n for side in room.shape for n in (side, count)])
    holding = by_element.any(axis=tuple(range(1, by_element.ndim, 2)))
    bulk = ndimage.binary_opening(room, np.ones([2] * room.ndim))  # a rod may leave a dotted line
    return thin | holding & ~room & ~ndimage.binary_dilation(bulk, np.ones([3] * room.ndim))


def _joins_or_parts(samples: np.ndarray, room: np.ndarray, within: np.ndarray) -> bool:
    """Whether `within` those elements the samples join two pieces of room, or part one of void."""
    count = len(samples) // len(room)
    centres = (np.s_[count // 2 :: count],) * room.ndim
    fine = subdivide(within, count)
    material, void = (label_pieces(fine & s)[0][centres] for s in (samples, ~samples))
    pieces, gaps = label_pieces(within & room)[0], ndimage.label(within & ~room)[0]
    return _spans_two(material, pieces) or _spans_two(gaps, void)


def _spans_two(wholes: np.ndarray, parts: np.ndarray) -> bool:
    """Whether one of the labelled `wholes` holds two of the labelled `parts`, specks aside."""
    pairs = np.stack([wholes, parts])[:, (wholes > 0) & (parts > 0)]
    (holders, _), sizes = np.unique(pairs, axis=1, return_counts=True)
    return bool((np.bincount(holders[sizes >= SPECK]) > 1).any())

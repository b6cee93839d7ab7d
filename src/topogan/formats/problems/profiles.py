"""A load whose intensity varies along a line or across a face."""

from typing import Any

import numpy as np

from topogan.errors import InputError, require_choice
from topogan.formats.problems.typed_values import as_number
from topogan.mechanics.fem.grid import find_marked
from topogan.mechanics.geometry.mirroring import array_axes


def with_profile(shares: np.ndarray, profile: Any) -> np.ndarray:
    """Weigh a place's nodal `shares` by a `profile`, so that they still sum to 1.

    A profile lists relative intensities at even steps, from the lowest coordinate to the highest.
    A place that extends along several axes needs a dict of such lists, by axis.
    """
    extents = dict(zip("xyz", find_marked(shares > 0)[::-1], strict=False))
    axes = [axis for axis, indices in extents.items() if np.ptp(indices)]
    if not axes:
        raise InputError("profile is given for a single node.\nGive a range, or leave it out.")
    if profile == {} or (not isinstance(profile, dict) and len(axes) > 1):
        raise InputError(
            f"this place extends along {' and '.join(axes)}.\n"
            f"Say which the profile follows, like profile: {{{axes[0]}: [0, 1]}}."
        )
    for axis, typed in (profile if isinstance(profile, dict) else {axes[0]: profile}).items():
        require_choice("axis for profile", axis, axes)
        first, last = extents[axis].min(), extents[axis].max()
        line = _nodal_intensities(typed, last - first + 1)
        shares = shares.copy()
        along = np.moveaxis(shares, array_axes(axis)[0], -1)
        along[..., first : last + 1] *= line if axis == "x" else line[::-1]
    if not shares.any():
        raise InputError("profile is 0 at every node.\nUse smaller elements, or a wider profile.")
    return shares / shares.sum()


def _nodal_intensities(typed: Any, count: int) -> np.ndarray:
    values = [as_number(value, "profile") for value in typed] if isinstance(typed, list) else []
    if len(values) < 2 or min(values) < 0:
        raise InputError(
            f"profile is {typed!r:.60}.\nList two intensities or more, none of them negative: "
            "[0, 1] is a triangle. Give a load that reverses as two."
        )
    line = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(values)), values)
    # The weights of the shape functions, which keep the load's moment exact.
    return np.convolve(np.pad(line, 1, mode="reflect"), [1 / 6, 4 / 6, 1 / 6], "valid")

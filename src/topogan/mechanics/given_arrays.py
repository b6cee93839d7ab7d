"""Checked conversions for the arrays that a user gives to a problem or a solve."""

import numpy as np
from numpy.typing import ArrayLike

from topogan.errors import InputError
from topogan.mechanics.fem.grid import AXES


def as_numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} is not an array of numbers.\nPass a NumPy array.")
    return array


def as_finite(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Return a float64 copy, after checking its shape and that it holds no NaN or infinity."""
    array = np.array(as_numbers(name, values), dtype=float, order="C")
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}.\nUse {shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.\nUse finite numbers.")
    return array


def as_mask(name: str, values: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    if values is None:
        return np.zeros(shape, dtype=bool)
    array = as_numbers(name, values)
    if array.shape != shape:
        raise misshapen(name, array, shape)
    mask = np.array(array, dtype=bool, order="C")
    if array.dtype != bool and (mask != array).any():
        raise InputError(f"{name} holds values other than 0 and 1.\nUse a boolean array.")
    return mask


def misshapen(name: str, array: np.ndarray, shape: tuple[int, ...]) -> InputError:
    axes = ", ".join(AXES[-len(shape) :])
    return InputError(f"{name} has shape {array.shape}.\nUse ({axes}): {shape}.")

"""How the numerical kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import overload, register_jitable

# Sums may be reordered into vectors. Infinities stay meaningful: the solver relies on them.
_ARITHMETIC: Any = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, release the GIL, and cache on disk wherever that is possible."""
    try:
        return numba.njit(cache=True, nogil=True, **_ARITHMETIC)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(nogil=True, **_ARITHMETIC)(function)


def inner(function: Callable[..., Any]) -> Any:
    """Mark a function that only kernels call. It compiles sooner, having no way in from Python."""
    return register_jitable(**_ARITHMETIC)(function)


def compile_as(function: Callable[..., Any], kernel: Callable[..., Any]) -> None:
    """Have compiled code run `kernel` wherever it calls `function`."""
    overload(function, jit_options=_ARITHMETIC, strict=False)(lambda *arguments: kernel)

"""Many problems of one grid as tensors on a device: solve, SIMP, encode and judge.

The solvers are torch's own. The formulas around them are those of `mechanics` and `data.encodings`.
Only the engine reads a result back from the device.
"""

from topogan.batched.encodings import encode
from topogan.batched.engine import engine_for, optimize
from topogan.batched.judging import judged_compliance
from topogan.batched.problems import Problems
from topogan.batched.solver import Solutions, solve

__all__ = [
    "Problems",
    "Solutions",
    "encode",
    "engine_for",
    "judged_compliance",
    "optimize",
    "solve",
]

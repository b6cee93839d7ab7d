"""EngiBench's beams2d in Parquet: half an MBB beam, with the load anywhere along its top."""

from functools import partial

import numpy as np

from topogan.data.store import Sample
from topogan.errors import InputError
from topogan.formats.designs.density_files import as_density
from topogan.formats.importers.checks import compare_compliance
from topogan.formats.importers.parquet_rows import ParquetReader
from topogan.formats.importers.reader import Entry
from topogan.mechanics.problem import Problem


class EngiBench(ParquetReader):
    title, data_set = "EngiBench", "EngiBench's beams2d"
    evidence = "compliance"
    columns = ("optimal_design", "volfrac", "forcedist", "c")
    optional_columns = ("overhang_constraint",)

    def read(self, index: int) -> Entry:
        row = self.row(index)
        design = row["optimal_design"].values
        if not hasattr(design, "values"):
            raise InputError("optimal_design is flat.\nUse a release that has a list for each row.")
        density = as_density(design.to_numpy(zero_copy_only=False).tolist())
        problem = _beam(density.shape, row["volfrac"].as_py(), row["forcedist"].as_py())
        overhang = "overhang_constraint" in row and row["overhang_constraint"].as_py()
        sample = Sample(problem, density, self.split, "half_mbb" + "_overhang" * bool(overhang))
        return Entry(sample, partial(compare_compliance, problem, density, float(row["c"].as_py())))


def _beam(shape: tuple[int, ...], budget: float, distance: float) -> Problem:
    height, width = shape
    fixed = np.zeros((2, height + 1, width + 1), dtype=bool)
    fixed[0, :, 0] = fixed[1, -1, -1] = True
    if not 0 <= distance <= 1:
        raise InputError(f"forcedist is {distance!r}.\nUse a number from 0 to 1.")
    # EngiBench's own index. It misses the top edge unless forcedist × width is whole.
    node, component = divmod(int(1 + (2 * distance * width) * (height + 1)), 2)
    column, row = divmod(node, height + 1)
    loads = np.zeros(fixed.shape)
    loads[component, row, column] = -1
    return Problem(fixed, loads, budget)

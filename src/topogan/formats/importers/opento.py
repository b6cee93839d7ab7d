"""OpenTO's Parquet files, whose designs are PNG pictures with a row for each x."""

import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from topogan.data.store import Sample
from topogan.files import failing_as
from topogan.formats.importers.parquet_rows import ParquetReader, open_parquet
from topogan.formats.importers.point_lists import on_nodes
from topogan.formats.importers.reader import Entry, split_by_name
from topogan.mechanics.fem.grid import check_size, in_picture_order
from topogan.mechanics.fem.physics import Elasticity
from topogan.mechanics.problem import Problem

PHYSICS = Elasticity(poisson=1 / 3, void=1e-6)


class OpenTO(ParquetReader):
    title = data_set = "OpenTO"
    columns = ("topology", "boundary conditions", "loads", "volume fraction")
    radius = 1.5

    def __init__(self, path: Path, source: Path) -> None:
        super().__init__(path, source)
        if self.split == "train" and path.parent.is_relative_to(source):  # NITO_test/0000.parquet
            self.split = split_by_name(path.parent, source) if path.parent != source else "train"

    @staticmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        tables = ParquetReader.find(source, files)
        known = {_has_topologies(path) for path in tables}
        if True not in known and False in known:
            return []
        posed = [path for path in tables if "pretraining" not in str(path.relative_to(source))]
        if 0 < len(posed) < len(tables):
            print("Leaving out pretraining, many of whose rows have no problem.", file=sys.stderr)
        return posed or tables

    def read(self, index: int) -> Entry:
        picture, supports, loads, budget = (cell.as_py() for cell in self.row(index).values())
        density = _density(picture["bytes"] if isinstance(picture, dict) else picture)
        fixed = on_nodes("boundary conditions", supports, density.shape, join=True) == 1
        forces = on_nodes("loads", loads, density.shape)
        return Entry(Sample(Problem(fixed, forces, budget, physics=PHYSICS), density, self.split))


def _has_topologies(path: Path) -> bool | None:
    """Whether a Parquet file is OpenTO's, or None if it cannot be read."""
    with suppress(ImportError, OSError, ValueError), open_parquet(path) as file:
        return "topology" in file.schema_arrow.names
    return None


@failing_as("topology is not a whole PNG picture.\nDownload it again.")
def _density(png: bytes | None) -> np.ndarray:
    with Image.open(BytesIO(png or b""), formats=["PNG"]) as picture:
        check_size(*picture.size)
        return 1.0 * in_picture_order(np.atleast_3d(np.asarray(picture))[..., 0] != 0)

import numpy as np
import pytest

from topogan.formats.importers.importing import import_dataset


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@pytest.fixture
def convert(source, tmp_path):
    """Imports `source` with the source's own splits, and returns the data set."""

    def run(out="out.h5", source=source, **options):
        options = {"validation": 0, "test": 0, "progress": False, **options}
        return import_dataset(source, tmp_path / out, **options).dataset

    return run


@pytest.fixture(scope="session")
def speckled():
    """Makes a density with no symmetry, in values that every format stores exactly."""
    return lambda *shape, seed=0: np.random.default_rng(seed).integers(4, 17, shape) / 16

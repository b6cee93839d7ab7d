"""NITO and OpenTO, written as their loaders read them: x slowest, y up, and the longer side 1."""

import io
import os
import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import topogan as tg
from topogan.errors import InputError
from topogan.formats.importers.plain_pickle import open_entries
from topogan.formats.problems.problem_file import problem_from_dict

# Rows of (x, y, two values) in nodes, on a grid 24 wide and 30 high.
SUPPORTS, LOADS = [[0, 30, 1, 0], [0, 2, 1, 1], [5, 0, 0, 1]], [[24, 9, 0.5, -1], [11, 20, 0, 2]]


def typed(**physics):
    supports = [{"x": x, "y": y, "fix": "x" * a + "y" * b} for x, y, a, b in SUPPORTS]
    loads = [{"x": x, "y": y, "force": force} for x, y, *force in LOADS]
    sizes = {"width": 24, "height": 30, "volume_fraction": 0.4}
    return problem_from_dict({**sizes, "supports": supports, "loads": loads, "physics": physics})


def scaled(rows, longer=30):
    return np.array(rows) / [longer, longer, 1, 1]


def ragged(entries):
    return np.fromiter(entries, object)


@pytest.fixture(scope="module")
def design():
    return 1.0 * (tg.optimize(typed(), steps=15).density > 0.5)


def by_x(design):
    height, width = design.shape
    return np.array([[design[height - 1 - y, x] for y in range(height)] for x in range(width)])


def write_nito(folder, design, wrap=ragged, **changes):
    arrays = {
        "shapes": np.array([[24, 30]] * 2),
        "vfs": np.array([0.4] * 2),
        "boundary_conditions": wrap([scaled(SUPPORTS)] * 2),
        "loads": wrap([scaled(LOADS)] * 2),
        "topologies": wrap([by_x(design).ravel().astype(kind) for kind in (bool, "f4")]),
    }
    folder.mkdir(exist_ok=True)
    for name, array in (arrays | changes).items():
        np.save(folder / f"{name}.npy", array)


def test_nito_pickled_or_plain(source, convert, design):
    write_nito(source, design)
    write_nito(source / "Test", design, wrap=np.array)
    dataset = convert()
    assert dataset.counts == {"train": 2, "test": 2}
    for sample in dataset:
        assert sample.problem == typed(poisson=0.33)
        np.testing.assert_array_equal(sample.density, design)
    assert dataset.settings["outcome"]["beat_their_mirror_images"] == 4
    assert dataset.settings["simp"]["radius"] == 1.5


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"shapes": [[24, 30, 2]] * 2}, "not two-dimensional"),
        ({"shapes": [[30, 24]] * 2}, "off the grid of 30 × 24"),
        ({"shapes": [[24, 31]] * 2}, "720 values for 24 × 31"),
        ({"vfs": [0.4]}, "differ in length"),
        ({"loads": [[[0.5, 0.5, 1]]] * 2}, "loads is not rows of four"),
        ({"loads": ragged([os.getcwd] * 2)}, r"loads\.npy: its pickle asks for .*getcwd"),
        ({"Es": [[1, 2]] * 2}, "several materials"),
    ],
)
def test_nito_that_cannot_be_read_is_named(source, convert, design, changes, complaint):
    write_nito(source, design, **changes)
    with pytest.raises(InputError, match=complaint):
        convert()


@pytest.mark.parametrize("protocol", [3, 4])
def test_a_pickle_of_large_arrays_is_not_held_in_memory(tmp_path, protocol):
    entries = ragged(
        np.asfortranarray(np.arange(40_000.0 + 2 * n).reshape(2, -1)) for n in range(50)
    )
    with (tmp_path / "large.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, np.lib.format.header_data_from_array_1_0(entries)
        )
        pickle.dump(entries, file, protocol)
    tracemalloc.start()
    opened = open_entries(tmp_path / "large.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "large.npy").stat().st_size / 10
    assert all(np.array_equal(opened[n], entries[n]) for n in range(50))


def opento_row(design, supports=SUPPORTS, loads=LOADS, budget=0.4):
    png, longer = io.BytesIO(), max(design.shape)
    Image.fromarray(by_x(design) > 0).save(png, "PNG")
    return {
        "topology": {"bytes": png.getvalue(), "path": None},
        "boundary conditions": scaled(supports, longer).tolist(),
        "loads": scaled(loads, longer).tolist(),
        "volume fraction": budget,
    }


def write_opento(path, *rows):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(list(rows)), path)


def test_opento_and_its_splits(source, convert, design):
    row = opento_row(design, supports=[*SUPPORTS[::2], [0, 2, 1, 0], [0, 2, 0, 1]])
    write_opento(source / "data" / "labeled-00000-of-00001.parquet", row, row)
    write_opento(source / "data" / "test-00000-of-00001.parquet", row)
    write_opento(source / "NITO_test" / "0000.parquet", row)
    write_opento(source / "data" / "pretraining-00000-of-00001.parquet", row | {"loads": None})
    dataset = convert()
    assert dataset.counts == {"train": 2, "test": 2}
    for sample in dataset:
        assert sample.problem == typed(poisson=1 / 3, void=1e-6)
        np.testing.assert_array_equal(sample.density, design)
    with pytest.raises(InputError, match="sample 0: loads is empty"):
        convert("other.h5", source / "data" / "pretraining-00000-of-00001.parquet")
    write_opento(source / "cut.parquet", row | {"topology": {"bytes": b"\x89PNG", "path": None}})
    with pytest.raises(InputError, match="topology is not a whole PNG"):
        convert("other.h5")


def test_opentos_first_test_problem_has_its_stated_compliance(source, convert):
    supports = [[0, 106, 1, 0], [4, 32, 1, 0], [87, 106, 0, 1]]
    row = opento_row(np.ones((107, 88)), supports, [[63, 41, 0, 1]], 0.318143)
    write_opento(source / "test.parquet", row)
    [sample] = convert(check=0)
    design = 1.0 * (tg.optimize(sample.problem, radius=1.5).density > 0.5)
    assert tg.solve(sample.problem, design).compliance == pytest.approx(9.993, rel=0.02)

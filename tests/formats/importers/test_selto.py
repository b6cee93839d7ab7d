"""SELTO, and what else importing has to know of 3D."""

import json
import shutil
from itertools import product

import numpy as np
import pytest

import topogan as tg
from topogan.data.store import Sample
from topogan.errors import InputError
from topogan.formats.importers.checks import misreading
from topogan.formats.importers.selto import SELTO
from topogan.formats.problems.problem_file import CLASSICS, problem_from_dict

# The same as `arrays`, in the words of a problem file.
TYPED = {
    "width": 5,
    "height": 4,
    "depth": 3,
    "physics": {"young": 7e10, "poisson": 0.25},
    "supports": [
        {"x": [0, 1], "y": [0, 2], "z": [0, 1], "fix": "xyz"},
        {"x": [2, 3], "y": [3, 4], "z": [2, 3], "fix": "y"},
    ],
    "loads": {"x": [4, 5], "y": [0, 1], "z": [0, 1], "force": [8, -16, 24]},
    "solid": {"x": [4, 5], "y": [0, 1], "z": [0, 1]},
    "empty": {"x": [1, 2], "y": [3, 4], "z": [1, 2]},
}


@pytest.fixture
def arrays(speckled):
    fixed, force, space = np.zeros((3, 5, 4, 3), bool), np.zeros((3, 5, 4, 3)), -np.ones((5, 4, 3))
    fixed[:, 0, :2, 0] = fixed[1, 2, 3, 2] = True
    force[:, 4, 0, 0] = [16, -32, 48]
    space[4, 0, 0], space[1, 3, 1] = 1, 0
    grids = {"fixed": fixed, "force": force, "design_space": space, "density": speckled(5, 4, 3)}
    return grids | {"h": [0.5] * 3, "E": 7e10, "nu": 0.25}


def write_pair(folder, number, arrays):
    grids = [arrays["design_space"], *arrays["fixed"], *arrays["force"], arrays["density"]]
    rows = [[*at, *(grid[at] for grid in grids)] for at in product(range(5), range(4), range(3))]
    folder.mkdir(exist_ok=True)
    (folder / f"{number}.csv").write_text("".join(",".join(map(str, r)) + "\n" for r in rows))
    (folder / f"{number}_info.csv").write_text("70000000000.0,0.25,450000000.0,0.5\n")


def write_archive(path, arrays):
    np.savez_compressed(path, **{name: np.array([array] * 2) for name, array in arrays.items()})


def test_both_layouts_keep_every_voxel_where_it_is(source, convert, arrays):
    write_pair(source / "disc_simple_test", 0, arrays)
    write_archive(source / "disc.npz", arrays)
    dataset = convert(check=0)
    assert [sample.split for sample in dataset] == ["test", "train", "train"]
    for sample in dataset:
        budget = {"volume_fraction": arrays["density"].mean()}
        assert sample.problem == problem_from_dict(TYPED | budget)
        for x, y, z in np.ndindex(5, 4, 3):
            assert sample.density[2 - z, 3 - y, x] == arrays["density"][x, y, z]


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("1.csv", lambda text: text[:-20], "not every row is 11 numbers"),
        (
            "1.csv",
            lambda text: text.partition("\n")[2],
            "59 rows are not one for each of 5 × 4 × 3",
        ),
        ("1.csv", lambda text: text.replace("4,3,2", "4,3,2e9"), "over the limit"),
        ("1.csv", lambda text: text.replace(",-1.0,", ",2,"), "design space is not"),
        ("1_info.csv", lambda text: "", "not every row is 4 numbers"),
        ("1_info.csv", lambda text: text * 2, "2 rows"),
    ],
)
def test_a_bad_table_is_named(source, convert, arrays, name, spoil, words):
    for number in range(2):
        write_pair(source, number, arrays)
    (source / name).write_text(spoil((source / name).read_text()))
    with pytest.raises(InputError, match=f"(?s)1 of 2 samples.*{name}: .*{words}"):
        convert(check=0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"h": [0.5, 0.5, 1]}, "0.5 × 0.5 × 1, but elements are cubes"),
        ({"force": np.ones((5, 4, 3, 3))}, r"force has shape .*Use \(2, 3, 5, 4, 3\)"),
        ({"E": {}}, "holds object"),
    ],
)
def test_bad_arrays_are_named(source, convert, arrays, change, words):
    write_archive(source / "a.npz", arrays | change)
    with pytest.raises(InputError, match=f"a.npz.*{words}"):
        convert(check=0)


def test_a_real_design_beats_its_mirror_image(reference_data):
    path = reference_data / "selto_disc_simple.npz"
    reader = SELTO(path, path)
    sample = reader.read(2).sample
    reader.close()
    assert (reader.count, sample.problem.shape) == (1200, (4, 39, 39))
    upside_down = sample.density[:, ::-1]
    stiff, soft = (
        tg.solve(sample.problem, d + 0.1 * (d == 0)) for d in (sample.density, upside_down)
    )
    assert 2 * stiff.compliance < soft.compliance


def test_a_design_saved_back_to_front_is_noticed():
    problem = problem_from_dict(TYPED | {"volume_fraction": 0.2})
    density = np.zeros(problem.shape)
    density[2, 2:] = 1
    assert misreading(Sample(problem, density)) is None
    assert misreading(Sample(problem, density[::-1])) == "mirrored front to back"


def test_a_folder_holds_one_number_of_dimensions(source, convert, speckled):
    problem = problem_from_dict(TYPED | {"volume_fraction": 0.2})
    (source / "a.yaml").write_text(json.dumps(TYPED | {"volume_fraction": 0.2}))
    np.savez(source / "a.npz", speckled(3, 4, 5))
    np.savez(source / "history.npz", [3, 2])
    (sample,) = convert(check=0)
    assert sample.problem == problem
    np.testing.assert_array_equal(sample.density, speckled(3, 4, 5))
    shutil.copy(CLASSICS["mbb"], source / "b.yaml")
    with pytest.raises(InputError, match=r"b\.yaml is 2D, but .*a\.yaml is 3D"):
        convert("both.h5", check=0)

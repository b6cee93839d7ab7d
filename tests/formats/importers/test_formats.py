"""Each source is written as its authors describe it, and compared with a typed problem."""

import json
import pickle
import shutil
import struct

import h5py
import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.errors import InputError
from topogan.formats.importers.plain_pickle import read_pickled_array
from topogan.formats.problems.problem_file import problem_from_dict


def typed(width, height, budget, supports, loads, **physics):
    """Supports are (x, y, fix) and loads (x, y, force), from the bottom left."""
    return problem_from_dict(
        {
            "width": width,
            "height": height,
            "volume_fraction": budget,
            "supports": [{"x": x, "y": y, "fix": fix} for x, y, fix in supports],
            "loads": [{"x": x, "y": y, "force": force} for x, y, force in loads],
            "physics": physics,
        }
    )


def assert_sample(sample, problem, density, split="train"):
    assert sample.problem == problem
    np.testing.assert_array_equal(sample.density, density)
    assert sample.split == split


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


# QuickTO. Row 10, column 100 (from 1, from the top left) is the element x 99 to 100, y 40 to 41.
# The second load is its neighbour on the left, and takes the two nodes that they share.
QUICKTO_FORCES = [[10, 100, 30, -80], [10, 99, -5, 60]]
QUICKTO_LOADS = [(100, [40, 41], [60, -160]), ([98, 99], [40, 41], [-20, 240])]
QUICKTO_PINS = [[1, 1, 3], [50, 7, 3], [20, 140, 3]]
QUICKTO_SUPPORTS = {
    4: ([([0, 1], [0, 50])], np.s_[:, 0]),
    5: ([([0, 140], [0, 1])], np.s_[50]),
    6: ([([139, 140], [0, 50])], np.s_[:, 140]),
    7: ([([0, 140], [49, 50])], np.s_[0]),
    3: ([([0, 1], [49, 50]), ([6, 7], [0, 1]), ([139, 140], [30, 31])], ([0, 49, 19], [0, 6, 139])),
}


def quickto_problem(code):
    supports = [(x, y, "xy") for x, y in QUICKTO_SUPPORTS[code][0]]
    return typed(140, 50, 0.5, supports, QUICKTO_LOADS, young=105000, plane="strain", void=1e-6)


def write_quickto(path, density, codes, *, flip=False):
    planes = np.zeros((5, len(codes), 1, 51, 141), "f4")
    design, budget, supports, force_x, force_y = planes
    design[..., :50, :140], budget[:] = density[::-1] if flip else density, 0.5
    for row, column, *force in QUICKTO_FORCES:
        force_x[..., row - 1, column - 1], force_y[..., row - 1, column - 1] = force
    for number, code in enumerate(codes):
        supports[number, 0][QUICKTO_SUPPORTS[code][1]] = 1
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, plane in zip(["topologies", "vf", "binarySupp", "Fx", "Fy"], planes, strict=True):
            file[name] = plane.swapaxes(2, 3)
        file["compliance"] = [tg.solve(quickto_problem(c), density).compliance for c in codes]


def test_quickto_training_layout(source, convert, speckled):
    density = speckled(50, 140)
    write_quickto(source / "trainValidate" / "12 3 4", density, [4, 5, 6, 3])
    write_quickto(source / "test", density, [7])
    (source / "LICENSE").write_text("not HDF5")
    dataset = convert()
    for sample, code in zip(dataset.split("train"), [4, 5, 6, 3], strict=True):
        assert_sample(sample, quickto_problem(code), density)
    assert_sample(dataset.split("test")[0], quickto_problem(7), density, "test")
    assert dataset.split("test")[0].family == "clamp_top"
    assert dataset.settings["outcome"]["compared"] == 5


def test_quickto_raw_layout(source, convert, speckled):
    density, codes = speckled(50, 140), [4, 5, 6, 7, 3]
    supports = [np.transpose(QUICKTO_PINS) if c == 3 else np.full((3, 3), c) for c in codes]
    with h5py.File(source / "1 1 5", "w") as file:
        file["topologies"] = [density.T] * 5
        file["inputs/VF"] = [0.5] * 5
        file["inputs/forces"] = np.array([np.transpose(QUICKTO_FORCES)] * 5, float)
        file["inputs/dispBoundConds"] = supports
    for sample, code in zip(convert(check=0), codes, strict=True):
        assert_sample(sample, quickto_problem(code), density)
    with h5py.File(source / "1 1 5", "r+") as file:
        file["inputs/forces"][2, 0, 0] = 0
    with pytest.raises(InputError, match="1 1 5, sample 2: a load or pin is at row 0"):
        convert("other.h5", check=0)


def test_quickto_forces_go_to_the_places_that_the_design_was_made_for(source, convert):
    places, forces = [[3, 30], [11, 14]], [[5, -20], [80, 35]]
    loads = [([29, 30], [9, 10], [20, -80]), ([13, 14], [1, 2], [320, 140])]
    physics = {"young": 105000, "plane": "strain", "void": 1e-6}
    true = typed(32, 12, 0.5, [([0, 1], [0, 12], "xy")], loads, **physics)
    with h5py.File(source / "1 1 2", "w") as file:
        file["topologies"] = [tg.optimize(true, radius=1.5, steps=30).density.T] * 2
        file["inputs/VF"], file["inputs/dispBoundConds"] = [0.5] * 2, np.full((2, 3, 3), 4)
        file["inputs/forces"] = [np.hstack([places, forces[::way]]).T for way in (1, -1)]
    paired, recorded = convert(check=0), convert("as_is.h5", check=0, pair_forces=False)
    assert [sample.problem == true for sample in (*paired, *recorded)] == [True, True, True, False]
    assert [d.settings["outcome"]["forces_exchanged"] for d in (paired, recorded)] == [1, 0]


def test_a_flipped_axis_stops_the_import_even_if_bad_samples_may_be_skipped(
    source, convert, speckled
):
    write_quickto(source / "1 1 1", speckled(50, 140), [4])
    write_quickto(source / "2 1 1", speckled(50, 140), [4], flip=True)
    with pytest.raises(InputError, match=r"(?s)1 of 2 .*2 1 1, sample 0: its compliance is"):
        convert(skip_bad=True)
    assert len(convert(skip_bad=True, check="all")) == 1


@pytest.mark.parametrize("size", [0, 5000])
def test_a_truncated_quickto_file_is_named_and_a_rerun_completes(source, convert, speckled, size):
    for name in ("1 1 1", "2 1 1"):
        write_quickto(source / name, speckled(50, 140), [4])
    whole = (source / "2 1 1").read_bytes()
    (source / "2 1 1").write_bytes(whole[:size])
    with pytest.raises(InputError, match="2 1 1: truncated"):
        convert()
    assert convert("some.h5", skip_bad=True).settings["outcome"]["skipped_files"] == 1
    (source / "2 1 1").write_bytes(whole)
    assert len(convert()) == 2


# TopoDiff. Node 1 is the top left, 65 the bottom left, 66 the top of the next column.
TOPODIFF_ENTRY = {
    "VF": np.float64(0.4),
    "BC_conf": [([1, 2, 3], 1), (np.array([130]), 2), ([4171], 3)],
    "load_coord": np.array([[0.75, 1.0], [0.0, 0.25]]),
    "x_loads": [np.float64(0.866), -1.0],
    "y_loads": np.array([-0.5, 0.0]),
}


def topodiff_problem():
    supports = [(0, [62, 64], "x"), (1, 0, "y"), (64, 54, "xy")]
    return typed(64, 64, 0.4, supports, [(48, 64, [0.9, -0.5]), (0, 16, [-1, 0])], void=1e-3)


def write_topodiff(folder, entries, designs):
    folder.mkdir()
    np.save(f"{folder}_summary.npy", np.array(entries))
    pixels = np.zeros((64, 64, 2))
    pixels[0, 47], pixels[47, 0] = (0.866, -0.5), (-1, 0)
    for number, design in designs.items():
        np.save(folder / f"cons_load_array_{number}.npy", pixels)
        if design is not None:
            grey = np.where(design, 126, 127).astype("u1")
            Image.fromarray(grey).save(folder / f"gt_topo_{number}.png")


def test_topodiff_pairs_by_number_across_gaps_and_keeps_its_splits(source, convert, speckled):
    design, other = speckled(64, 64) > 0.3, {**TOPODIFF_ENTRY, "VF": 0.3}
    write_topodiff(
        source / "training_data", [other] * 10 + [TOPODIFF_ENTRY], {2: design, 10: design}
    )
    write_topodiff(source / "test_data_level_1", [TOPODIFF_ENTRY], {0: None})
    write_topodiff(source / "test_data_level_2", [TOPODIFF_ENTRY], {0: None})
    dataset = convert()
    assert dataset.counts == {"train": 2, "test": 1, "unseen": 1}
    assert dataset.split("train")[0].problem.volume_fraction == 0.3
    assert_sample(dataset.split("train")[1], topodiff_problem(), design)
    assert_sample(dataset.split("unseen")[0], topodiff_problem(), None, "unseen")
    assert len(convert("one.h5", source / "training_data")) == 2


@pytest.mark.parametrize(
    ("folder", "first", "numbers", "with_loads"),
    [
        ("test_data_level_1", 200, range(200, 204), True),
        ("test_data_level_1", 200, [201, 203], False),
        ("renamed_data", 200, [201, 202], True),
        ("test_data_level_2", 0, [1, 3], True),
    ],
)
def test_topodiff_entries_count_from_the_folders_first_number(
    source, convert, speckled, folder, first, numbers, with_loads
):
    count = 4 if len(numbers) == 4 else 300
    entries = [{**TOPODIFF_ENTRY, "x_loads": [0.866, -1.0 - k]} for k in range(count)]
    write_topodiff(source / folder, entries, dict.fromkeys(numbers, speckled(64, 64) > 0.3))
    for number in numbers:
        pixels = np.load(path := source / folder / f"cons_load_array_{number}.npy")
        pixels[47, 0, 0] -= number - first
        np.save(path, pixels) if with_loads else path.unlink()
    found = [sample.problem.loads[0, 0, 48, 0] for sample in convert()]
    assert found == [-1 - (number - first) for number in numbers]


def test_a_topodiff_summary_that_is_wrong_or_missing(source, convert):
    write_topodiff(source / "training_data", [{**TOPODIFF_ENTRY, "y_loads": [0.5, 0]}], {0: None})
    with pytest.raises(InputError, match=r"0: the summary's load \[0.9, 0.5\] at x=48") as error:
        convert()
    assert "check=" not in str(error.value)  # either way round it would keep wrong pairs
    truncate(source / "training_data_summary.npy")
    with pytest.raises(InputError, match=r"training_data_summary\.npy: the file is truncated"):
        convert()
    (source / "training_data_summary.npy").unlink()
    with pytest.raises(InputError, match=r"training_data_summary\.npy: no such file"):
        convert()


def test_the_real_topodiff_design_solves_to_its_reference(reference_data, source, convert):
    shutil.copytree(reference_data / "topodiff", source / "training_data")
    entry = {
        "VF": 0.46,
        "BC_conf": [([1, 65, 4161, 4225], 3)],
        "load_coord": np.array([[45 / 64, 0]]),
        "x_loads": [-0.5],
        "y_loads": [np.sqrt(3) / 2],
    }
    np.save(source / "training_data_summary.npy", np.array([entry]))
    (sample,) = dataset = convert()
    solved = tg.solve(sample.problem, sample.density)
    assert solved.compliance == pytest.approx(5.657187826558, rel=1e-10)
    assert dataset.settings["outcome"]["beat_their_mirror_images"] == 1


def with_header(path, content):
    with path.open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": (1,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(content)
    return path


def test_a_summary_from_python_2(tmp_path):
    def text(content):  # Python 2's str, which holds raw bytes
        return b"U" + bytes([len(content)]) + content

    def dtype(code, order):
        return (
            b"cnumpy\ndtype\n" + text(code) + b"K\0K\1\x87R(K\3" + text(order) + b"NNNK\0K\0K\0tb"
        )

    def array(kind, content):
        empty = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\0\x85U\1b\x87R"
        return empty + b"(K\1K\1\x85" + kind + b"\x89" + content + b"tb"

    scalar = (
        b"cnumpy.core.multiarray\nscalar\n" + dtype(b"f8", b"<") + text(struct.pack("<d", 0.46))
    )
    loads = array(dtype(b"f8", b">"), text(struct.pack(">d", -0.9)))
    entry = b"}(" + text(b"VF") + scalar + b"\x86R" + text(b"x_loads") + loads + b"u"
    content = b"\x80\2" + array(dtype(b"O8", b"|"), b"]" + entry + b"a") + b"."
    expected = [{"VF": 0.46, "x_loads": [-0.9]}]
    assert read_pickled_array(with_header(tmp_path / "a.npy", content)) == expected


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_a_pickle_gives_plain_data_and_runs_nothing(tmp_path, protocol):
    entry = {"a": np.asfortranarray([[1, 2], [3, 4]]), "b": (np.str_("1;2"), {3}), "c": np.ones(0)}
    path = with_header(tmp_path / "a.npy", pickle.dumps(np.array([entry]), protocol))
    assert read_pickled_array(path) == [{"a": [[1, 2], [3, 4]], "b": ("1;2", {3}), "c": []}]

    class Writes:
        def __reduce__(self):
            return np.save, (str(tmp_path / "written.npy"), [1])

    with pytest.raises(InputError, match=r"asks for 'numpy\.save'"):
        read_pickled_array(with_header(path, pickle.dumps(np.array([Writes()]), protocol)))
    assert not (tmp_path / "written.npy").exists()


def topologygan_problem():
    supports = [(0, [0, 20], "x"), (100, 0, "y"), (5, 63, "xy")]
    return typed(127, 63, 0.5, supports, [(127, 10, [0.5, -1])])


def topologygan_row(density):
    """Node (x, y) is number 128 y + x of its block."""
    row = np.zeros(171841, "f4")
    row[:8192] = 0.5
    row[8192 + 128 * np.arange(21)], row[8192 + 100], row[8192 + 128 * 63 + 5] = 1, 2, 3
    row[16384 + 1280 + 127], row[24576 + 1280 + 127] = 0.5, -1
    row[32768:40769] = density[::-1].ravel()
    plate = tg.solve(topologygan_problem(), np.full((63, 127), 0.5)).state[0]
    row[40769:57153] = plate[:, ::-1].transpose(1, 2, 0).ravel()
    return row


def test_topologygan(source, convert, speckled):
    density = speckled(63, 127)
    np.save(source / "data_test.npy", [topologygan_row(density)])
    assert_sample(convert()[0], topologygan_problem(), density, "test")
    truncate(source / "data_test.npy")
    with pytest.raises(InputError, match=r"data_test\.npy: truncated"):
        convert("other.h5")


@pytest.mark.parametrize("guess", ["y points down", "both signs", "codes exchanged"])
def test_a_wrong_guess_about_topologygan_is_reported(source, convert, speckled, guess):
    row = topologygan_row(speckled(63, 127))
    if guess == "codes exchanged":
        row[8192:16384] = np.array([0, 2, 1, 3])[row[8192:16384].astype(int)]
    else:
        row[16384 if guess == "both signs" else 24576 : 32768] *= -1
    np.save(source / "data.npy", [row])
    with pytest.raises(InputError, match=r"sample 0: the plate's displacement is \d+% off"):
        convert()


def write_engibench(path, rows, **options):
    """Rows are (design, volfrac, forcedist, c)."""
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    names = ("optimal_design", "volfrac", "forcedist", "c")
    rest = {"rmin": 2.0, "overhang_constraint": 0, "optimization_history": [3.0, 2.0]}
    records = [dict(zip(names, (row[0].tolist(), *row[1:]), strict=True)) | rest for row in rows]
    parquet.write_table(pyarrow.Table.from_pylist(records), path, **options)


def beam(x, y):
    return typed(50, 25, 0.3, [(0, [0, 25], "x"), (50, 0, "y")], [(x, y, [0, -1])])


def test_engibench_reproduces_the_index_and_not_the_intention(source, convert, speckled):
    loaded = {0.0: (0, 25), 0.2: (10, 25), 0.05: (2, 12), 0.15: (7, 12), 1.0: (50, 25)}
    problems = [beam(*node) for node in loaded.values()]
    designs = [speckled(25, 50, seed=seed) for seed in range(5)]
    rows = [
        (design, 0.3, distance, tg.solve(problem, design).compliance)
        for design, distance, problem in zip(designs, loaded, problems, strict=True)
    ]
    write_engibench(source / "train-00000-of-00001.parquet", rows, row_group_size=3)
    write_engibench(source / "val-00000-of-00001.parquet", rows[:1])
    dataset = convert(check=3)
    assert dataset.counts == {"train": 5, "validation": 1}
    for sample, problem, design in zip(dataset, problems, designs, strict=False):
        assert_sample(sample, problem, design)
    truncate(source / "val-00000-of-00001.parquet")
    with pytest.raises(InputError, match=r"val-00000-of-00001\.parquet: truncated"):
        convert("other.h5")


def test_the_real_engibench_beams_solve_to_their_references(reference_data, source, convert):
    cases = json.loads((reference_data / "engibench" / "cases.json").read_text())
    rows = [
        (
            np.load(reference_data / "engibench" / case["design"]),
            case["problem"]["volume_fraction"],
            case["problem"]["loads"][0]["x"] / case["problem"]["width"],
            case["compliance"],
        )
        for case in cases
    ]
    write_engibench(source / "beams.parquet", rows)
    for sample, case in zip(convert(), cases, strict=True):
        assert sample.problem == problem_from_dict(case["problem"])
        solved = tg.solve(sample.problem, sample.density)
        assert solved.compliance == pytest.approx(case["compliance"], rel=1e-8)

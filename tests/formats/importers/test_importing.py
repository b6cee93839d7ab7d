"""What all formats share, shown on folders of problem files."""

import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.errors import InputError
from topogan.formats.designs.design_files import write_design
from topogan.formats.importers import conversion
from topogan.formats.importers.conversion import Conversion
from topogan.formats.importers.native_files import ProblemFolder
from topogan.mechanics.optimize.simp import REFERENCE

PROBLEM = """\
width: 18
height: 8
volume_fraction: 0.4
supports: {x: 0, y: [3, 8], fix: xy}
loads: {x: 18, y: 0, force: [0, -%d]}
"""


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    path = tmp_path_factory.mktemp("design") / "a.yaml"
    path.write_text(PROBLEM % 1)
    return np.rint(255 * tg.optimize(tg.load_problem(path), **REFERENCE).density) / 255


@pytest.fixture
def fill(source, design, monkeypatch):
    """Writes samples, in parts of 4, whose forces are 1, 2, 3 and so on."""
    monkeypatch.setattr(conversion, "PART_SIZE", 4)

    def write(count, density=design):
        for number in range(1, count + 1):
            (source / f"{number}.yaml").write_text(PROBLEM % number)
            np.save(source / f"{number}.npy", density)

    return write


@pytest.fixture
def reads(monkeypatch):
    """The samples that were read. Reading one that is in `reads.stop_at` is a Ctrl-C."""

    class Reads(list):
        stop_at = ()

    seen, read = Reads(), ProblemFolder.read

    def spy(reader, index):
        if index in seen.stop_at:
            raise KeyboardInterrupt
        seen.append(index)
        return read(reader, index)

    monkeypatch.setattr(ProblemFolder, "read", spy)
    return seen


def forces(dataset):
    return [-sample.problem.loads.sum() for sample in dataset]


def test_every_way_of_pairing_a_design_with_its_problem(source, convert, design):
    names = ["a.yaml", "problem_1.yml", "test/b.json", "val/problems/c.yaml", "é.yaml"]
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(PROBLEM % 1)
    (source / "val/designs").mkdir()
    problem = tg.load_problem(source / "a.yaml")
    np.save(source / "a.npy", design)
    np.savetxt(source / "design_1.csv", design, delimiter=",")
    Image.fromarray(np.rint(255 * (1 - design)).astype("u1")).save(source / "test/b.png")
    np.save(source / "val/designs/c.npy", design)
    write_design(source / "é", tg.Design(problem, design), {})
    dataset = convert()
    assert dataset.counts == {"train": 3, "validation": 1, "test": 1}
    for sample in dataset:
        assert sample.problem == problem
        np.testing.assert_allclose(sample.density, design, atol=1e-12)


@pytest.mark.parametrize(
    ("turn", "words"),
    [(np.flipud, "upside down"), (np.fliplr, "left to right"), (lambda d: 1 - d, "exchanged")],
)
def test_designs_saved_the_wrong_way_round_are_reported(fill, convert, design, turn, words):
    fill(2, turn(design))
    with pytest.raises(InputError, match=rf"(?s)2 of 2 designs.*1\.yaml: .*{words}"):
        convert()
    assert len(convert(check=0)) == 2


def test_bad_samples_are_named_counted_and_skipped_only_on_request(source, fill, convert, design):
    fill(6)
    np.save(source / "2.npy", design.T)
    (source / "5.yaml").write_text(PROBLEM.replace("0.4", "40") % 5)
    (source / "6.yaml").unlink()
    words = r"(?s)3 of 6 samples.*2\.npy: .*Transpose.*5\.yaml: volume_fraction.*6\.npy: no problem"
    with pytest.raises(InputError, match=words):
        convert()
    assert not (source.parent / "out.h5").exists()
    dataset = convert(skip_bad=True)
    assert forces(dataset) == [1, 3, 4]
    assert dataset.settings["outcome"]["skipped_samples"] == 3
    assert len((source.parent / "out.bad.txt").read_text().splitlines()) == 3


def test_after_mending_a_file_only_its_part_is_read_again(source, fill, convert, reads):
    fill(10)
    whole = (source / "6.npy").read_bytes()
    (source / "6.npy").write_bytes(whole[:200])
    with pytest.raises(InputError, match=r"6\.npy: the file is truncated"):
        convert(check=0)
    (source / "6.npy").write_bytes(whole)
    reads.clear()
    assert forces(convert(check=0)) == list(range(1, 11))
    assert reads == [4, 5, 6, 7]
    assert sorted(path.name for path in source.parent.iterdir()) == ["out.h5", "source"]


def test_an_interrupted_import_carries_on_and_notices_an_edit(source, fill, convert, reads):
    fill(10)
    reads.stop_at = [9]
    with pytest.raises(KeyboardInterrupt):
        convert(check=0, workers=1)
    (source / "1.yaml").write_text(PROBLEM % 77)
    reads.stop_at = ()
    reads.clear()
    assert forces(convert(check=0)) == [77, *range(2, 11)]
    assert reads == [0, 1, 2, 3, 8, 9]


def test_a_picture_that_a_problem_names_is_part_of_that_problem(source, convert):
    def draw(name, rows):
        picture = Image.new("L", (18, 8), "white")
        picture.paste("black", (8, 0, 10, rows))
        picture.save(source / name)

    (source / "more").mkdir()
    (source / "a.yaml").write_text(PROBLEM % 1 + "empty: {picture: a.png}")
    (source / "more/b.yaml").write_text(PROBLEM % 2 + "solid: [{picture: ../rib.png}]")
    draw("a.png", 2)
    draw("rib.png", 3)
    notched, ribbed = convert()
    assert (notched.problem.empty.sum(), ribbed.problem.solid.sum()) == (4, 6)
    assert notched.density is ribbed.density is None
    draw("rib.png", 4)
    with pytest.raises(InputError, match="made from other files"):
        convert()


def test_references_are_made_on_request(source, fill, convert, design):
    fill(2, design.round())
    (source / "2.npy").unlink()
    assert convert()[1].density is None
    given, made = convert("solved.h5", references=True)
    np.testing.assert_array_equal(given.density, design.round())
    np.testing.assert_allclose(made.density, design, atol=0.003)


def test_missing_splits_are_carved_from_train_by_the_seed(fill, convert):
    fill(12)
    first, again, other = (
        convert(f"{name}.h5", validation=3, test=None, seed=seed, check=0)
        for name, seed in (("first", 0), ("again", 0), ("other", 1))
    )
    assert first.counts == {"train": 8, "validation": 3, "test": 1}
    picked = [forces(dataset.split("validation")) for dataset in (first, again, other)]
    assert picked[0] == picked[1] != picked[2]
    assert convert("copy.h5", first.path, validation=5, test=5).counts == first.counts
    with pytest.raises(InputError, match="validation is 12, but only 12"):
        convert(validation=12, check=0)


def test_filters_reach_across_parts(source, fill, convert, design):
    fill(6)
    np.save(source / "2.npy", design / 2)
    np.save(source / "6.npy", design * 0.99)
    assert forces(convert(drop=["duplicated", "off_budget"])) == [1, 6]


def test_an_existing_file_is_never_replaced(source, fill, convert):
    fill(2)
    first = convert()
    assert convert().identity == first.identity
    with pytest.raises(InputError, match="made with references = False"):
        convert(references=True)
    fill(3)
    with pytest.raises(InputError, match="made from other files"):
        convert()
    with pytest.raises(InputError, match="it exists"):
        convert("source/1.npy")
    assert len(tg.load_dataset(first.path)) == 2


def test_parts_keep_the_numbers_that_an_interrupted_import_gave_them():
    assert ascii(Conversion(None, False)) == "Conversion(simp=None, verify=False)"

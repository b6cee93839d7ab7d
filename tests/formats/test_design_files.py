import numpy as np
import pytest
from PIL import Image

import topogan as tg
from topogan.errors import InputError
from topogan.formats.designs.design_files import read_density, read_problem_of, write_design

DESIGN = np.array([[1, 0.2, 0, 0], [0.6, 1, 1, 0], [0, 0, 0.4, 1]])
TABLE = "1,0.2,0,0\n0.6,1,1,0\n0,0,0.4,1\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", "   "),
        TABLE.replace(",", " , "),
        TABLE.replace("0.2", '"0,2"').replace("0.6", "60%").replace("0.4", "4E-01"),
        "Bracket, second try\n,,,\n" + TABLE.replace("\n", ",,\n\n") + "End of data\n",
        "# from MATLAB\na,b,c,d\n" + TABLE,
        "0,1,2,3\n" + TABLE,
        ",0,1,2,3\n0,1,0.2,0,0\n1,0.6,1,1,0\n2,0,0,0.4,1\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    np.testing.assert_allclose(read_density(tmp_path / "a.CSV"), DESIGN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE.replace("0.6", ""), "line 2, column 1 is empty"),
        (TABLE[:-3], "line 3, column 4 is empty"),
        (TABLE.replace("0.2", "O.2"), "line 1, column 2 holds 'O.2'"),
        (TABLE.replace("0.4", "255"), "line 3, column 3 holds '255'"),
        ("nan,nan,nan,nan\n" + TABLE, "line 1, column 1 holds 'nan'"),
        ("#N/A,1,1,1\n" + TABLE, "line 1, column 1 holds '#N/A'"),
        ("", "no numbers"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=f"a.csv: .*{words}"):
        read_density(tmp_path / "a.csv")


def test_black_is_solid_in_every_kind_of_picture(tmp_path):
    grey = Image.fromarray(np.rint(255 * (1 - DESIGN)).astype("u1"))
    ink = np.zeros((3, 4, 4), "u1")
    ink[..., 3] = np.rint(255 * DESIGN)
    deep = Image.fromarray(np.rint(65535 * (1 - DESIGN)).astype("u2"))
    for picture in (grey, grey.convert("RGB"), grey.convert("P"), Image.fromarray(ink), deep):
        picture.save(tmp_path / "a.png")
        np.testing.assert_allclose(read_density(tmp_path / "a.png"), DESIGN, atol=1e-9)


@pytest.mark.parametrize(("white", "dtype"), [(1, "u1"), (255, "u2")])
def test_a_picture_that_was_saved_without_scaling_is_not_read_as_solid(tmp_path, white, dtype):
    Image.fromarray((white * (DESIGN < 0.5)).astype(dtype)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="shades are all dark"):
        read_density(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (DESIGN * 255, "runs from 0 to 255"),
        (DESIGN * np.nan, "NaN"),
        (DESIGN.ravel(), "shape"),
        (np.array([{}]), "not an array of numbers"),
        (np.zeros((1, 5000)), "over the limit"),
    ],
)
def test_an_array_that_is_no_design(tmp_path, array, words):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=f"a.npy: .*{words}"):
        read_density(tmp_path / "a.npy")


def test_truncated_files_are_named(tmp_path):
    np.save(tmp_path / "a.npy", DESIGN)
    Image.fromarray(DESIGN > 0).save(tmp_path / "a.png")
    for path in tmp_path.iterdir():
        for size in (45, 3, 0):
            path.write_bytes(path.read_bytes()[:size])
            with pytest.raises(InputError, match=f"{path.name}: the file is truncated"):
                read_density(path)


def test_a_design_folder_gives_back_the_design_and_its_problem(tmp_path, cantilever):
    design = tg.Design(cantilever(3, 4), DESIGN)
    write_design(tmp_path, design, {})
    np.testing.assert_array_equal(read_density(tmp_path), DESIGN)
    assert read_problem_of(tmp_path) == read_problem_of(tmp_path / "design.npy") == design.problem
    assert read_problem_of(tmp_path / "other.npy") is None
    with pytest.raises(InputError, match="colours, as a plot does"):
        read_density(tmp_path / "design.png")

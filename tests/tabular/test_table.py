import codecs
import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from topogan.errors import InputError
from topogan.tabular.numerals import read_numeral
from topogan.tabular.sheet import read_sheet
from topogan.tabular.table import read_table

nan = np.nan
# @ marks a gap.
PLAIN = "id,name,größe,mass\n1,Zoë,1.5,@\n2,NA,@,70.25\n3,Al,1.75,-8.5\n"
VALUES = [[1.5, nan], [nan, 70.25], [1.75, -8.5]]
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
DIALECTS = {
    "commas": PLAIN,
    "semicolons and decimal commas": GERMAN,
    "semicolons and points": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "windows lines": PLAIN.replace("\n", "\r\n"),
    "old mac lines": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "spaces": PLAIN.replace(",", ", "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.splitlines()),
    "hard text": PLAIN.replace("Al", '"Al; ""the 2nd"",\nJr"'),
    "title": "Lab results, 2024\n\n" + PLAIN,
    "padded title": "Lab results;;;\nYear;2024;;\n;;;\n" + GERMAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "empty rows": PLAIN.replace("\n2", "\n\n,,,\n2") + ",,,\n\n",
    "units": PLAIN.replace("mass\n", "mass\n,,m,kg\n"),
    "dashes for units": PLAIN.replace("mass\n", "mass\n,,-,-\n"),
    "comment": PLAIN.replace("\n2", "\n# checked, twice\n2"),
    "total": PLAIN + "Total,,3.25,\n",
    "source": PLAIN + ",,,\nSource: us,,,\n",
    "closing delimiters": PLAIN.replace("\n", ",\n"),
}


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "labs.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return run


@pytest.fixture
def written(tmp_path):
    def run(table, value=2.5, spread=1.0):
        filled = np.nan_to_num(table.values, nan=value)
        table.write_filled(tmp_path / "out.csv", filled, np.full(len(table.names), spread))
        return (tmp_path / "out.csv").read_bytes()

    return run


@pytest.mark.parametrize("text", DIALECTS.values(), ids=DIALECTS)
def test_only_the_gaps_change_in_any_dialect(read, written, text):
    table = read(text.replace("@", ""))
    assert table.names == ["größe", "mass"]
    assert table.left_alone == {"id": "id", "name": "text"}
    np.testing.assert_array_equal(table.values, VALUES)
    assert written(table).decode() == text.replace("@", "2,50" if "70,25" in text else "2.50")


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
    ],
)
def test_the_encoding_comes_back(read, written, mark, encoding):
    table = read(mark + GERMAN.replace("@", "").encode(encoding))
    assert table.names == ["größe", "mass"]
    assert written(table) == mark + GERMAN.replace("@", "2,50").encode(encoding)


def test_bytes_of_another_code_page_survive(read, written):
    text = PLAIN.replace("größe", "Ťažkosť").replace("Zoë", "Ťuk")
    table = read(text.replace("@", "").encode("cp1250"))
    assert written(table) == text.replace("@", "2.50").encode("cp1250")


@pytest.mark.parametrize("gap", ["NA", "NaN", "nan", "-Inf", "#N/A", "NULL", "?"])
def test_words_for_a_gap(read, written, gap):
    table = read(PLAIN.replace("@", gap))
    assert written(table).decode() == PLAIN.replace("@", "2.50")


@pytest.mark.parametrize("gap", ["-999", "-999.0", "<LOD"])
def test_the_users_own_words_for_a_gap(read, gap):
    table = read(PLAIN.replace("@", gap), missing=["-999", "<lod"])
    np.testing.assert_array_equal(table.values, VALUES)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a,b,c\n1.5,2.5\n2,3,4.5\n", "a,b,c\n1.5,2.5,2.50\n2,3,4.5\n"),
        ('a,b\n"1,5",\n2,"3,5"\n', 'a,b\n"1,5","2,50"\n2,"3,5"\n'),
        ("a;b\n1;\n2;3\n", "a;b\n1;2,50\n2;3\n"),
        ("a,b\n$1,\n,12%\n", "a,b\n$1,2.50%\n$2.50,12%\n"),
        ("a,b\n1,2\n,\n\n3,5\n", "a,b\n1,2\n2.50,2.50\n\n3,5\n"),
        ("n,b\nx,2\ny,\n,\n", "n,b\nx,2\ny,2.50\n,\n"),
        (",,7\n1.5,,3\n2,4,1\n", "2.50,2.50,7\n1.5,2.50,3\n2,4,1\n"),
        ("a,b\n1,5e-79\n2,1\n3,2\n4,\n", "a,b\n1,5e-79\n2,1\n3,2\n4,2.50\n"),
        ('"a","b"\n"1",1,\n"2",2,3\n', '"a","b"\n"1",1,2.50\n"2",2,3\n'),
    ],
    ids=[
        "short row",
        "quoted decimal commas",
        "whole numbers between semicolons",
        "units",
        "wholly empty row",
        "spacing between labelled rows",
        "no header",
        "one cell with many decimals",
        "row names from R",
    ],
)
def test_filling(read, written, before, after):
    assert written(read(before)).decode() == after


def test_a_constant_is_filled_exactly(read, written):
    table = read("n,b\nx,\n", columns=["b"])
    assert written(table, value=0.125, spread=0) == b"n,b\nx,0.125\n"


@pytest.mark.parametrize(
    ("text", "options", "names", "first"),
    [
        ("1.5,2\n3,4\n", {}, ["column 1", "column 2"], [1.5, 2]),
        ("0,1,2\n5.5,4,9\n", {}, ["0", "1", "2"], [5.5, 4, 9]),
        ("land,2000,2005,2010\nx,7,4,9\n", {}, ["2000", "2005", "2010"], [7, 4, 9]),
        ("0,1,2\n5.5,4,9\n", {"header": 0}, ["column 1", "column 2", "column 3"], [0, 1, 2]),
        ("x\n400.5,410\n3,4\n", {"header": 2}, ["400.5", "410"], [3, 4]),
        ("a,a\n1,2\n", {}, ["a", "a (2)"], [1, 2]),
        ("a,b,c\n1,2,3\n", {"columns": ["c", "a"]}, ["c", "a"], [3, 1]),
        ("a,b,c\n1,2,3\n", {"ignore": ["b"]}, ["a", "c"], [1, 3]),
        ("id,b\n1,2\n", {"required": ["id"]}, ["b", "id"], [2, 1]),
        ("a;b\n1,234;2\n", {}, ["a", "b"], [1.234, 2]),
        ("a;b\n1.234;2,5\n", {}, ["a", "b"], [1234, 2.5]),
        ("a;b\n1.234;2\n", {"decimal": "point"}, ["a", "b"], [1.234, 2]),
        ("a;b\n1.234;2\n", {"decimal": "comma"}, ["a", "b"], [1234, 2]),
        ("a;b\n1.5;2,5\n", {}, ["a", "b"], [1.5, 2.5]),
    ],
)
def test_names_and_values(read, text, options, names, first):
    table = read(text, **options)
    assert (table.names, table.values[0].tolist()) == (names, first)


def test_ids_are_told_from_measurements(read):
    lines = [f"{i},{i * 7 % 13},0{i * 5 % 13},,{i * 3 % 13},{i / 2}" for i in range(12)]
    table = read("\n".join(["sample,PatientID,ward,note,lipid,time", *lines]))
    assert table.left_alone == {"sample": "id", "PatientID": "id", "ward": "id", "note": "empty"}
    assert table.names == ["lipid", "time"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n3,<0.5\n4,5\n", {}, "line 3, column 'b': '<0.5' is not a number"),
        ("a,b\n1,2\n3,Inf\n4,5\n", {}, "line 3, column 'b': 'Inf'"),
        ("a,b\n1,2\n3,1e999\n4,5\n", {}, "line 3, column 'b': '1e999'"),
        ("a,b\n1,2\n3,12%\n4,5\n", {}, "line 3, column 'b': '12%'"),
        ('n,a,b\n"x\ny",1,2\nz,3,oops\n', {}, "line 4, column 'b'"),
        ("a;b\n1;2,5\n3;3.5\n4;5,5\n", {}, "line 3, column 'b': '3.5'"),
        ("a;b\n1.234;2\n", {}, "line 2, column 'a': 1.234 may have decimals or thousands"),
        ("a\tb\n1,234\t2\n", {}, "1,234 may have decimals or thousands"),
        ("a,b\n1,2\n3,4,5\n", {}, "line 3 has 3 cells, but the header has 2"),
        ("a,b\n", {}, "no rows under its header"),
        ("a\n1\n2\n", {}, "only one column"),
        ("a,b\nx,y\n", {}, "no column of measurements"),
        (" \n", {}, "the file is empty"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x08zip,1,2,3,4,5,6", {}, "Save a workbook as CSV"),
        ("age,b\n1,2\n", {"ignore": ["agee"]}, "Did you mean 'age'"),
        ("a,b\n1,2\n", {"header": 7}, "no row starts there"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(read, content, options, message):
    with pytest.raises(InputError, match=r"^\S*labs\.csv: ") as error:
        read(content, **options)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("1,234,567.5", ".", 1234567.5),
        ("1.234,5", ",", 1234.5),
        ("1\xa0234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("−,5", ",", -0.5),
        ("-$3", ".", -3),
        ("$-3", ".", -3),
        ("1,5E-3", ",", 0.0015),
        ("01.02.2024", ",", None),
        ("1,23", ".", None),
        ("1_000", ".", None),
        ("e5", ".", None),
    ],
)
def test_numerals(text, mark, value):
    numeral = read_numeral(text, mark)
    assert (numeral and numeral.value) == value


@given(
    st.lists(st.text('ab ,;"\n\t1é', max_size=6), min_size=1, max_size=4), st.sampled_from(",;\t")
)
def test_cells_are_split_as_the_csv_module_wrote_them(tmp_path_factory, texts, delimiter):
    rows = [[*"123456789", text, "1"] for text in texts]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(content.getvalue().encode())
    sheet = read_sheet(path)
    assert [row.texts for row in sheet.rows] == [[cell.strip() for cell in row] for row in rows]
    assert sheet.to_bytes({}) == path.read_bytes()


@given(st.text('a1,;."\n\r -#', max_size=30))
def test_any_text_is_kept_or_refused_plainly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        table = read_table(path)
    except InputError:
        return
    assert table.sheet.to_bytes({}) == text.encode()
    assert table.values.shape == (len(table.records), len(table.names))


@pytest.mark.slow
def test_reading_a_table_needs_no_torch(python):
    assert (
        python("-c", "import sys, topogan.tabular.table; print('torch' in sys.modules)")
        == "False\n"
    )


@pytest.mark.parametrize("code", ["-99,9", "-99,900", "-99.9"])
@pytest.mark.parametrize("mark", ",.")
def test_a_gap_code_matches_every_spelling_of_its_number(tmp_path, code, mark):
    text = "a;b\n1,5;2,25\n2,5;-99,9\n3,5;-99,90\n4,5;−99,9\n".replace(",", mark)
    (tmp_path / "t.csv").write_text(text, "utf-8")
    gaps = np.isnan(read_table(tmp_path / "t.csv", missing=[code]).values[:, 1])
    is_grouped = (code, mark) == ("-99,900", ".")  # and so is minus 99,900
    assert gaps.tolist() == [False, *[not is_grouped] * 3]

import json
from contextlib import suppress

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import topogan as tg
from topogan.errors import InputError
from topogan.formats.problems.problem_file import CLASSICS

CLEAN = """\
width: 30
height: 10
volume_fraction: 0.4
supports:
  - {x: 0, y: [2, 10], fix: xy}
loads:
  - {x: 30, y: [1, 3], force: [200, -1000]}
empty:
  - {circle: {x: 12, y: 7, radius: 2}}
"""
HEAT = """\
width: 6
height: 4
volume_fraction: 0.3
physics: {kind: conduction, conductivity: 200}
sinks: [{edge: left, y: [0, 1]}]
sources: [{x: 5, y: 3, heat: 2}]
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problèmes")

    def read(content, name="pièce.yaml"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tg.load_problem(folder / name)

    return read


def changed(old, new, text=CLEAN):
    assert old in text
    return text.replace(old, new)


def test_nodes_count_from_the_bottom_left_and_a_range_shares_its_force(load):
    problem = load(CLEAN)
    assert problem.shape == (10, 30)
    assert np.argwhere(problem.fixed.all(axis=0)).tolist() == [[row, 0] for row in range(9)]
    assert problem.loads[0, :, 7:10, 30].tolist() == [[50, 100, 50], [-250, -500, -250]]
    assert np.count_nonzero(problem.loads) == 6
    assert np.argwhere(problem.empty).mean(axis=0).tolist() == [2.5, 11.5]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("# pièce\n" + CLEAN).encode("cp1252"),
        changed("\n", "\r\n"),
        changed("\n", "\r"),
        changed("  -", "\t-"),
        changed(": ", ":\u00a0"),
        changed(": ", ":"),
        changed("-1000", "-1e3"),
        changed("-1000", "\u22121.E+3"),
        changed("0.4", "4e-1"),
        changed("0.4", ".4"),
        changed("0.4", "40%"),
        changed("30", "30.0"),
        changed("30", "030"),
        changed("30", "'30'"),
        f"```yaml\n{CLEAN}```\n",
        changed("force", 'case: "\\ud83d\\udcbb", force'),
        changed("xy", "XY"),
        changed("xy", "yx"),
        changed("xy", "[x, y]"),
        changed("xy", "\u201cxy\u201d"),
        changed("[2, 10]", "[10, 2]"),
        changed("x: 0,", "edge: Left,"),
        changed("width: 30", "Width: &w 30").replace("x: 30", "X: *w"),
        changed("{x: 0,", "{<<: {x: 0, fix: x},"),
        "---\nversion: 1\nphysics: {kind: Elasticity, young: 1e0}\nsolid:\n" + CLEAN + "---\n",
        json.dumps(yaml.safe_load(CLEAN), separators=(",", ":")),
        "// mine\n" + json.dumps(yaml.safe_load(CLEAN), indent="\t").replace('"xy"', '"xy",'),
    ],
    ids=lambda _: "",
)
def test_typed_variants_give_the_clean_problem(load, content):
    assert load(content) == load(content, "pièce.json") == load(CLEAN)


BOMB = "a: &a [1,1,1,1,1,1,1,1]\n" + "".join(
    f"{new}: &{new} [{f'*{old},' * 8}]\n"
    for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)
CHAIN = "a0: &a0 1\n" + "".join(
    f"a{n + 1}: &a{n + 1} {'[' * 9}*a{n}{']' * 9}\n" for n in range(140)
)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (changed("volume_fraction", "volume_fracton"), "'volume_fracton'.*mean 'volume_fraction'"),
        (changed("force", "froce"), "loads, entry 1: unknown key 'froce'.*mean 'force'"),
        (CLEAN + "loads: []", "line 10: loads is given twice"),
        (changed("x: 0,", "x: 0, X: 1,"), "line 5: x is given twice"),
        (changed("0.4", "40"), "volume_fraction is 40.*0.4 means 40%"),
        (changed("0.4", "0,4"), "volume_fraction is '0,4'.*0.4"),
        (CLEAN + "physics: {poisson: 0,33}", "line 10: 0,33 has a comma.*point"),
        (CLEAN + "physics:\n  poisson: 0,33", "physics: poisson is '0,33', which has a comma"),
        (changed("x: 12, y: 7", "x: 12,5, y: 7,5"), "line 9: 12,5 has a comma"),
        (changed("radius: 2", "radius: 2,5 mm"), "line 9: 2,5 mm has a comma"),
        (changed("-1000", "-1,000"), "line 7: -1,000 has a comma.*thousands"),
        (changed("-1000", "-10,5"), "force of three numbers.*decimals with a point"),
        (changed("[2, 10]", "[2,5, 10]"), r"y is \[2, 5, 10\].*decimals with a point"),
        (CLEAN + "origin: [0,5, 0]", "origin is .*decimals with a point"),
        (CLEAN + "physics: {young: 70 GPa}", "young is '70 GPa', which has a unit"),
        (CLEAN + "physics: {density: 2.7e-6kg/mm³}", "density is .*has a unit"),
        (changed("-1000", "-1 kN"), "force is '-1 kN', which has a unit"),
        (CLEAN + "physics: {young: 210 000}", "young is '210 000', whose digits are grouped"),
        (changed("0.4", ".nan"), "volume_fraction is"),
        (changed("x: 30", "x: 31"), "loads, entry 1: x is 31, off the grid.*0 to 30"),
        (changed("x: 30", "x: 29.5"), "loads, entry 1: x is 29.5.*whole"),
        (changed("-1000", "1e999"), "force is inf"),
        (
            CLEAN + "solid: {x: [15, 30], y: [0, 10]}",
            "volume_fraction is 0.4, but the solid.*Raise",
        ),
        (changed("x: 30, y: [1, 3]", "x: 12, y: 7"), "loads: .*x=12, y=7 .* empty region.*Move"),
        (changed("fix: xy", "fix: x"), "supports: .*slide along y"),
        (changed("width: 30", "width: 100000"), "width and height: .*over the limit"),
        (changed("width: 30", "width: 1e200"), "width is 1e.200, far over the limit"),
        (changed("width: 30", "width: 1:30"), "width is '1:30'"),
        (CLEAN + "physics: {penalty: true}", "physics: penalty is True"),
        (CLEAN + "version: 3", "version is 3"),
        (CLEAN + "---\n" + CLEAN, "several documents"),
        (changed("[2, 10]", "[2, 10"), "line 5: this is not YAML"),
        (CLEAN + "solid: !!python/object/apply:os.getcwd []", "line 10: the tag"),
        (CLEAN + "solid: &s [*s]", "not defined above"),
        (CLEAN + "solid: " + "[" * 100_000, "nesting is over the limit of 16"),
        (CHAIN + "version: *a140", "nesting is over the limit of 16"),
        (CLEAN + "solid: [" + "{}," * 1001 + "]", "solid is over the limit of 1000"),
        (BOMB, "over the limit of 100,000 values"),
        (CLEAN + "#" * 2**20, "over the limit of 1 MiB"),
        ("", "not a problem"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a text file"),
        (changed("heat: 2", "force: [0, 2]", HEAT), "force means nothing.*heat: 1"),
        (changed("left,", "left, fix: xy,", HEAT), "fix means nothing.*Remove it"),
        (changed("physics", "#", HEAT), "sinks belongs to conduction.*physics: conduction"),
        (HEAT + "loads: []", "sources and loads mean the same"),
    ],
    ids=lambda value: value[:30] if len(value) < 70 and isinstance(value, str) else "",
)
def test_a_mistake_gets_the_file_the_key_and_a_remedy(load, content, words):
    with pytest.raises(InputError, match=f"(?s)pièce.yaml: .*{words}") as caught:
        load(content)
    assert len(str(caught.value).splitlines()) == 2


def test_a_list_needs_no_space_after_its_commas(load):
    assert load(CLEAN.replace(", ", ",")) == load(CLEAN)


def test_conduction_takes_its_own_words_or_the_usual_ones(load):
    problem = load(HEAT)
    assert problem.physics == tg.Conduction(conductivity=200)
    assert np.argwhere(problem.fixed).tolist() == [[0, 3, 0], [0, 4, 0]]
    assert problem.loads[0, 0, 1, 5] == problem.loads.sum() == 2
    assert load(HEAT.replace("sinks", "supports").replace("sources", "loads")) == problem


def test_named_cases_are_solved_apart(load):
    more = "  - {x: 9, y: 0, force: [0, 1], case: lift}\nempty:"
    loads = load(changed("empty:", more)).loads
    assert loads.sum(axis=(2, 3)).tolist() == [[200, -1000], [0, 1]]


@pytest.mark.parametrize("name", CLASSICS)
def test_a_classic_loads_even_beside_a_folder_of_its_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    assert tg.load_problem(name) == tg.load_problem(CLASSICS[name])


@pytest.mark.parametrize("name", ["absent.yaml", "x" * 5000, "a\0b", "~nobody-here/a.yaml"])
def test_a_path_that_leads_nowhere(name):
    with pytest.raises(InputError, match="no such file"):
        tg.load_problem(name)


KEYS = st.sampled_from(
    [
        "x",
        "y",
        "edge",
        "fix",
        "force",
        "heat",
        "case",
        "circle",
        "radius",
        "kind",
        "young",
        "void",
        "plane",
        "solid",
        "empty",
        "version",
        "physics",
        "supports",
        "loads",
        "width",
    ]
)
SCALARS = st.one_of(
    st.none(), st.booleans(), st.integers(-3, 40), st.floats(), st.text(max_size=4), KEYS
) | st.sampled_from(["xy", "left", "conduction", "5%", 1e299, 1e-320, 10**400])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)
)


def valid_or_refused(load, content):
    with suppress(InputError):
        problem = load(content)
        assert 0 < problem.volume_fraction < 1
        assert np.isfinite(problem.loads).all()
        assert problem.loaded_nodes.any()


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(st.sampled_from([CLEAN, HEAT]), st.integers(0, 99), KEYS | st.none(), VALUES)
def test_any_value_anywhere_gives_a_problem_or_our_error(load, text, at, new_key, value):
    document = yaml.safe_load(text)
    found = list(places(document))
    node, key = found[at % len(found)]
    node[new_key if new_key and isinstance(node, dict) else key] = value
    valid_or_refused(load, json.dumps(document))


SLIPS = st.binary(max_size=4) | st.text("[]{}:,-&*!|>?#%'\"\n\t <.e1", max_size=5).map(str.encode)


@pytest.mark.filterwarnings("error")
@settings(max_examples=250)
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 6), SLIPS), max_size=3))
def test_any_slip_of_the_hand_gives_a_problem_or_our_error(load, slips):
    content = bytearray(CLEAN.encode())
    for start, length, typed in slips:
        content[start : start + length] = typed
    valid_or_refused(load, bytes(content))


@pytest.mark.parametrize(
    ("first", "second", "cases"),
    [('"1.1"', '"1.10"', 2), ("1.1", "1.10", 2), ("1e1", "10.0", 2), ("1", "'1'", 1), ("~", "", 1)],
)
def test_the_names_of_load_cases_are_text(tmp_path, first, second, cases):
    loads = [
        f"  - x: 4\n    y: 1\n    force: [0, 1]\n    case: {name}\n" for name in (first, second)
    ]
    head = "width: 4\nheight: 2\nvolume_fraction: 0.4\nsupports: [{edge: left, fix: xy}]\nloads:\n"
    (tmp_path / "cases.yaml").write_text(head + "".join(loads))
    assert len(tg.load_problem(tmp_path / "cases.yaml").loads) == cases

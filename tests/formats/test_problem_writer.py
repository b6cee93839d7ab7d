import copy
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import topogan as tg
from topogan import registry
from topogan.formats.problems.problem_file import CLASSICS, problem_from_dict, read_problem_document
from topogan.formats.problems.problem_writer import document_text, problem_to_dict
from topogan.mechanics.fem.grid import nodes_touching
from topogan.mechanics.fem.pins import Pin
from topogan.mechanics.geometry.resampling import halve_grid

FIXTURES = Path(__file__).parents[1] / "fixtures"
BEAM = {
    "width": 14,
    "height": 8,
    "volume_fraction": 0.4,
    "supports": [{"x": 0, "y": [0, 8], "fix": "xy"}],
    "loads": [{"x": 14, "y": 0, "force": [0, -1]}],
}


@pytest.fixture
def saved(tmp_path):
    """Saves a problem, checks that it reads back equal, and returns the file's content."""

    def save(problem, name="saved.yaml"):
        tg.save_problem(problem, tmp_path / name)
        assert tg.load_problem(tmp_path / name) == problem
        parse = json.loads if name.endswith("json") else yaml.safe_load
        return parse((tmp_path / name).read_text())

    return save


def random_problem(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.permutation([5, 7, 9] if seed % 3 else [3, 4, 6])[: 2 if seed % 3 else 3])
    heat, count = seed % 4 == 0, len(shape)
    nodal = (1 if heat else count, *np.add(shape, 1))
    empty = rng.random(shape) < rng.choice([0, 0.15])
    solid = (rng.random(shape) < 0.1) & ~empty
    room = nodes_touching(~empty) | heat

    def field():
        values = rng.normal(size=nodal) * (rng.random(nodal) < 0.05) * 10.0 ** rng.integers(-9, 9)
        values[-1, 0] += rng.choice([0.1, -1, rng.normal()])  # a line or a face, with full ends
        return values * room

    fixed = rng.random(nodal) < 0.1
    fixed[..., 0] = True
    extras = {
        "element_size": rng.uniform(0.001, 30),
        "origin": rng.normal(size=count) * 100,
        "units": "in",
        "springs": abs(field()),
        "parameters": {"Cost: a:b //": rng.random(shape), "name": 3, "1.10": 1e-9},
    }
    extras = {key: value for key, value in extras.items() if rng.random() < 0.4}
    if not heat and rng.random() < 0.4:
        wall = np.zeros(nodal[1:], bool)
        wall[..., 1:3, 2:4] = True
        extras |= {"objective": "mechanism", "outputs": field(), "gravity": rng.normal(size=count)}
        extras["pins"] = [Pin(wall, [None, 1.5, 2.4][-count:])]
    physics = (tg.Conduction if heat else tg.Elasticity)(density=rng.random(), penalty=2)
    loads = [field() * (case != 1) for case in range(rng.integers(1, 4))]
    return tg.Problem(fixed, loads, 0.5, solid=solid, empty=empty, physics=physics, **extras)


@pytest.mark.parametrize("name", CLASSICS)
def test_a_classic_is_saved_about_as_it_was_typed(name, saved):
    typed, written = yaml.safe_load(CLASSICS[name].read_text()), saved(tg.load_problem(name))
    assert written.keys() == typed.keys()
    for key, part in typed.items():
        if key in ("supports", "loads"):  # an edge becomes a range
            assert len(written[key]) == len(part)
        else:
            assert written[key] == part


@pytest.mark.parametrize("seed", range(16))
def test_a_random_problem_reads_back_equal(seed, saved):
    problem = random_problem(seed)
    document = problem_to_dict(problem)
    assert problem_from_dict(json.loads(json.dumps(document))) == problem
    assert saved(problem, "p.json" if seed % 2 else "p.yaml") == document


def test_lines_stay_few_entries(cantilever, saved):
    loads = np.zeros((2, 2, 9, 15))
    loads[0, 1, 0] = -1  # the ends have full shares, unlike a range's
    assert saved(replace(cantilever(), loads=loads))["loads"] == [
        {"x": [0, 14], "y": 8, "force": [0, -14], "case": 1},
        {"x": 0, "y": 8, "force": [0, -0.5], "case": 1},
        {"x": 14, "y": 8, "force": [0, -0.5], "case": 1},
        {"x": 0, "y": 8, "force": [0, 0], "case": 2},
    ]
    assert saved(cantilever()) == BEAM


def test_what_no_entries_can_hold_is_packed(cantilever, saved, tmp_path):
    rng, plain = np.random.default_rng(0), cantilever(250, 280)
    noise = rng.random(plain.shape)
    parts = {"loads": rng.normal(size=plain.fixed.shape), "solid": noise < 0.1}
    problem = replace(plain, fixed=rng.random(plain.fixed.shape) < 0.2, **parts)
    written = saved(problem, "big.json")
    assert (written["version"], [*written["arrays"]]) == (2, ["solid", "fixed", "loads"])
    assert (tmp_path / "big.json").stat().st_size > 2**20

    packed = written["arrays"]["solid"]
    with pytest.raises(ValueError, match=r"arrays: solid has shape \(250, 280\)"):
        tg.load_problem(written | {"width": 250, "height": 280})
    for text in (packed["packed"][:-4], packed["packed"].swapcase(), None):
        with pytest.raises(ValueError, match="arrays: solid is truncated or damaged"):
            tg.load_problem(written | {"arrays": {"solid": packed | {"packed": text}}})


def test_exact_shapes_are_kept(saved, tmp_path):
    picture = np.zeros((8, 14), np.uint8)
    picture[2:4, 9:12] = 255
    Image.fromarray(picture).save(tmp_path / "plate.png")
    triangle = {"polygon": [[1, 1], [4.3, 1], [1, 3.2]]}
    hole = {"x": 6.1, "y": 4, "diameter": 2.5, "boss": 5}
    shapes = {"domain": {"picture": tmp_path / "plate.png"}, "solid": triangle}
    loads = {"holes": hole | {"force": [1, 0], "case": "second"}}
    written = saved(tg.load_problem(BEAM | shapes | loads))
    assert (written["solid"], written["holes"]) == ([triangle], [hole])
    assert sorted(written["empty"][0]["polygon"]) == [[9, 4], [9, 6], [12, 4], [12, 6]]
    circle = {"x": 6.1, "y": 4, "diameter": 2.5}
    assert written["loads"][1] == {"circle": circle, "force": [1, 0], "case": 2}


def test_stored_and_coarsened_problems(saved, capsys):
    for path in ("v3/dataset.h5", "v4/dataset.h5", "v6/design.h5"):
        for sample in tg.load_dataset(FIXTURES / path):
            saved(sample.problem)
    assert not capsys.readouterr().err
    saved(halve_grid(tg.load_problem("bell_crank")))
    saved(tg.load_dataset(FIXTURES / "v5/dataset.h5")[0].problem)
    assert "such as meshes, are saved as whole elements" in capsys.readouterr().err


def test_a_registered_physics(cantilever, saved, monkeypatch, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Ply(tg.Elasticity):
        E2: float = 1.0
        angles: tuple = ()
        woven: bool = False
        fibre: str = "glass"

    problem = cantilever(physics=Ply(E2=0.1, angles=(0, 45), woven=True, fibre="T300"))
    with pytest.raises(ValueError, match="Ply has no name"):
        tg.save_problem(problem, tmp_path / "ply.yaml")
    Ply.kind = "ply"
    monkeypatch.setitem(registry.table("physics"), "ply", Ply)
    assert saved(problem)["version"] == 2
    assert "version" not in saved(cantilever(physics=Ply(young=3)))


def test_a_refusal_leaves_the_earlier_file(cantilever, tmp_path):
    (path := tmp_path / "kept.yaml").write_text("earlier")
    with pytest.raises(ValueError, match="cannot hold this problem exactly"):
        tg.save_problem(cantilever(parameters={" a": 1}), path)
    with pytest.raises(ValueError, match=r"unknown suffix '\.h5'"):
        tg.save_problem(cantilever(), tmp_path / "p.h5")
    with pytest.raises(ValueError, match="Give a Problem"):
        tg.save_problem(BEAM, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_text_of_a_document_keeps_its_names(tmp_path):
    names = ["1.10", "a:b", "x // y", "null", "Träger", "“–”", "a, b # c", "🙂"]
    document = BEAM | {"loads": [{**BEAM["loads"][0], "case": name} for name in names]}
    (tmp_path / "p.yaml").write_text(text := document_text(document), encoding="utf-8")
    assert read_problem_document(tmp_path / "p.yaml") == document
    assert "supports:\n  - {x: 0, y: [0, 8], fix: xy}\nloads:\n" in text


def test_a_dict_as_typed_in_a_notebook(cantilever):
    typed = {
        "Width": np.int64(14),
        "height": 8,
        "volume_fraction": np.float64(0.4),
        "physics": {"void": "1e-9"},
        "supports": ({"x": 0, "y": (np.int32(0), 8), "fix": ("x", "y")},),
        "loads": [{"x": 14, "y": 0, "force": np.array([0, -1.0])}],
        "arrays": {"solid": np.eye(8, 14, dtype=bool)},
    }
    before = copy.deepcopy(typed)
    assert tg.load_problem(typed) == cantilever(solid=np.eye(8, 14))
    assert repr(typed) == repr(before)
    with pytest.raises(ValueError, match="loads, entry 1: x is 15, off the grid"):
        tg.load_problem(BEAM | {"loads": {"x": 15, "y": 0, "force": (0, 1)}})
    with pytest.raises(ValueError, match="parameters, entry 1: name is empty"):
        tg.load_problem(BEAM | {"parameters": [{"name": None, "value": 1}]})
    with pytest.raises(ValueError, match="Give a file, a classic's name or a dict"):
        tg.load_problem([BEAM])


def test_a_file_of_version_2():
    problem = tg.load_problem(FIXTURES / "v2/problem.yaml")
    assert np.argwhere(problem.solid).tolist() == [[0, 3]]
    assert problem.loads[:, 1, :, -1].tolist() == [[0, 0, -1], [0.5, 0, 2]]
    assert (problem.pins[0].centre, problem.pins[0].wall.sum()) == ((1.5, 1.5), 4)
    assert problem.parameters["Cost"].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]

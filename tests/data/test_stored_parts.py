"""Real parts in data sets: which version a file gets, and what it stores only once."""

from dataclasses import replace

import h5py
import numpy as np
import pytest

import topogan as tg
from topogan.errors import InputError
from topogan.formats.designs.design_files import read_problem_of, write_design
from topogan.formats.problems.problem_file import problem_from_dict

trimesh = pytest.importorskip("trimesh", reason="the extra `cad` is not installed")


def plate(**keys):
    ends = {"supports": {"edge": "left", "fix": "xy"}, "loads": {"edge": "right", "force": [0, 1]}}
    return problem_from_dict({"width": 8, "height": 6, "volume_fraction": 0.4, **ends, **keys})


def disc(corners):
    turns = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return {"polygon": (np.stack([np.cos(turns), np.sin(turns)], axis=1) + 3).tolist()}


def ball(folder, radius):
    trimesh.creation.icosphere(2, radius).export(folder / "ball.stl")
    ends = {"supports": {"face": "left", "fix": "xyz"}}
    ends["loads"] = {"face": "right", "force": [0, 1, 0]}
    return problem_from_dict(
        {"domain": {"mesh": "ball.stl"}, "domain_fraction": 0.4, **ends}, folder
    )


def drawn(problem):
    return problem.drawing and problem.drawing.to_dict()


@pytest.mark.parametrize(
    ("keys", "version"),
    [
        ({}, 2),
        ({"element_size": 2}, 4),
        ({"empty": disc(8)}, 4),
        ({"units": "m"}, 5),
        ({"empty": disc(200)}, 5),
    ],
)
def test_a_file_has_the_earliest_version_that_holds_its_samples(tmp_path, keys, version):
    problems = [plate(), plate(**keys), plate(thickness=2) if keys else plate()]
    stored = tg.save_dataset(tmp_path / "data.h5", problems, [None] * 3)
    assert [(s.problem, drawn(s.problem)) for s in stored] == [(p, drawn(p)) for p in problems]
    assert stored[1].problem.units == keys.get("units")
    with h5py.File(stored.path, locking=False) as file:
        assert (file.attrs["version"], "shape_points" in file) == (version, version == 5)


def test_each_mesh_is_stored_once_and_counts_in_the_fingerprint(tmp_path):
    problems = [ball(tmp_path, radius) for radius in (3, 4, 3, 3, 4)]
    stored = tg.save_dataset(tmp_path / "data.h5", problems, [None] * 5)
    assert [drawn(sample.problem) for sample in stored] == list(map(drawn, problems))
    before = stored.fingerprint()
    (edited := tmp_path / "edited.h5").write_bytes(stored.path.read_bytes())
    with h5py.File(edited, "r+") as file:
        assert (len(file["shape_points"]), len(file["shape_indices"])) == (2 * 162 * 3, 320 * 3)
        assert len(file["part"]) < 5 * 500
        file["shape_points"][0] += 1
    assert tg.load_dataset(edited).fingerprint() != before


def test_a_design_folder_keeps_its_unit_and_a_later_version_is_refused(tmp_path):
    problem = replace(plate(), units="cm")
    write_design(tmp_path, tg.optimize(problem, steps=1), {})
    assert read_problem_of(tmp_path).units == "cm"
    with h5py.File(tmp_path / "design.h5", "r+") as file:
        assert file.attrs["version"] == 5
        file.attrs.modify("version", 7)
    with pytest.raises(InputError, match="a newer topogan"):
        read_problem_of(tmp_path)

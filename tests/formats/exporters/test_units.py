"""One part, stated in any unit, gives the same files in millimetres."""

import json
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.errors import InputError
from topogan.formats.exporters.exporting import export
from topogan.formats.problems.problem_file import problem_from_dict

meshio, trimesh = (
    pytest.importorskip(name, reason="the extra `cad` is not installed")
    for name in ("meshio", "trimesh")
)


def bar(unit=1.0, *, solid=False, heat=False, **keys):
    """A bar of 40 × 10 × 5 mm from x = 20, with 700 on its end. `unit` is in millimetres."""
    side, axes = ("face", "xyz") if solid else ("edge", "xy")
    sizes = {"width": 40, "height": 10, "depth" if solid else "thickness": 5, "element_size": 2.5}
    document = {name: length / unit for name, length in sizes.items()}
    document |= {"origin": [20 / unit, 0, 0][: len(axes)], "volume_fraction": 0.5}
    if heat:
        document["physics"] = {"kind": "conduction", "conductivity": 0.2 * unit}
        document |= {"sinks": {side: "left"}, "sources": {side: "right", "heat": 700}}
    else:
        document["physics"] = {"young": 70000 * unit**2, "poisson": 0}
        document["supports"] = {side: "left", "fix": axes}
        document["loads"] = {side: "right", "force": [700, 0, 0][: len(axes)]}
    problem = problem_from_dict(document | keys)
    return tg.Design(problem, np.ones(problem.shape))


def assert_pulled_bar(folder, length=40, area=50):
    mesh, stress = meshio.read(folder / "design.vtk"), 700 / area
    assert np.ptp(mesh.points[:, 0]) == pytest.approx(length)
    assert mesh.point_data["displacement"].max() == pytest.approx(stress / 70000 * length)
    np.testing.assert_allclose(mesh.cell_data["von_mises"][0], stress, rtol=1e-5)
    np.testing.assert_allclose(mesh.cell_data["energy"][0], stress**2 / 140000, rtol=1e-5)


@pytest.mark.parametrize("solid", [False, True])
@pytest.mark.parametrize(("units", "unit"), [("mm", 1), ("cm", 10), ("Metres", 1e3), ("in", 25.4)])
def test_files_are_in_millimetres(tmp_path, units, unit, solid):
    assert not export(bar(unit, solid=solid, units=units), tmp_path, check=False).warnings
    bounds = trimesh.load_mesh(tmp_path / "design.stl").bounds
    np.testing.assert_allclose(bounds, [[20, 0, 0], [60, 10, 5]], atol=1e-4)
    assert_pulled_bar(tmp_path)


@pytest.mark.parametrize("solid", [False, True])
def test_a_temperature_keeps_its_value(tmp_path, solid):
    export(bar(1e3, solid=solid, heat=True, units="m"), tmp_path, formats="vtk")
    peak = meshio.read(tmp_path / "design.vtk").point_data["temperature"].max()
    assert peak == pytest.approx(700 * 40 / (0.2 * 50))


def test_without_units_a_width_converts_the_fields_too(tmp_path):
    (warning,) = export(bar(1e3), tmp_path, formats="vtk", width=40, thickness=5).warnings
    assert "`units:`" in warning
    assert_pulled_bar(tmp_path)
    export(bar(1e3, solid=True), tmp_path, formats="vtk", width=40)
    assert_pulled_bar(tmp_path)


def test_with_units_a_width_makes_another_part_of_the_same_material(tmp_path):
    (warning,) = export(bar(1e3, units="m"), tmp_path, formats="vtk", width=80).warnings
    assert "2 times its size" in warning
    assert_pulled_bar(tmp_path, length=80, area=100)


def test_another_thickness_than_was_solved_warns(tmp_path):
    design = bar(10, units="cm")
    assert not export(design, tmp_path, formats="vtk", thickness=5).warnings
    (warning,) = export(design, tmp_path, formats="vtk", thickness=2).warnings
    assert "0.4 times as thick" in warning
    assert_pulled_bar(tmp_path, area=20)


def test_an_unknown_unit_is_refused():
    with pytest.raises(InputError, match=r"(?s)units.*'feet'.*mm"):
        bar(units="feet")


def test_figures_carry_the_unit_and_a_design_folder_keeps_it(cli):
    Path("bar.yaml").write_text("""{units: cm, width: 4, height: 1, element_size: 0.25,
    thickness: 0.5, volume_fraction: 0.5, supports: {edge: left, fix: xy},
    loads: {edge: right, force: [1, 0]}}""")
    out = cli("optimize", "problem=bar.yaml", "crisp=true", "steps=5", "out=bar")[1]
    assert "4 × 1 × 0.5 cm: material volume 1 cm³" in out
    assert json.loads(Path("bar/summary.json").read_text())["units"] == "cm"
    assert cli("export", "design=bar", "out=bar")[1].startswith("40 × 10 × 5 mm")

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

meshio = pytest.importorskip("meshio", reason="the extra `cad` is not installed")


@pytest.mark.parametrize(
    ("problem", "state"), [("mbb", "displacement"), ("heat_sink", "temperature")]
)
def test_a_design_folder_needs_nothing_else(cli, problem, state):
    assert cli("optimize", f"problem={problem}", "steps=8", "out=pièce")[0] == 0
    status, out, err = cli("export", "design=pièce", "out=pièce")
    assert status == 0
    assert out.splitlines()[1:] == ["Wrote design.svg, design.dxf, design.stl, design.vtk to pièce"]
    made, designed = re.search(r"; compliance (\S+), the design's (\S+)\n", out).groups()
    summary = json.loads(Path("pièce/summary.json").read_text())
    lower = min(summary["compliance"], summary["delivered_compliance"])
    assert float(designed) == pytest.approx(lower, rel=1e-3)
    assert ("Warning" in err) == (abs(float(made) / float(designed) - 1) > 0.25)
    mesh = meshio.read("pièce/design.vtk")
    assert np.abs(mesh.point_data[state]).max() > 0
    assert mesh.cell_data["density"][0].tolist() == np.load("pièce/design.npy").ravel().tolist()


def test_a_bare_picture_with_and_without_its_problem(cli):
    Image.fromarray(np.indices((32, 32))[0] < 2).save("a.png")
    status, out, err = cli("export", "design=a.png", "out=a", "width=64", "thickness=5")
    assert (status, "give problem=" in err) == (0, True)
    assert "64 × 64 × 5 mm, volume 19200 mm³" in out
    assert cli("export", "design=a.png", "problem=heat_sink", "formats=vtk", "out=b")[0] == 0
    assert [path.name for path in Path("b").iterdir()] == ["design.vtk"]
    assert "temperature" in meshio.read("b/design.vtk").point_data
    status, _, err = cli("export", "design=a.png", "problem=mbb")
    assert status == 1
    assert "a.png: the design is 32 × 32, but its problem is 120 × 40" in err


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    np.save("a.npy", np.eye(4))
    status, _, err = cli("export", "design=a.npy", "out=a")
    assert status == 1
    assert 'pip install ".[cad]"' in err
    assert not Path("a").exists()

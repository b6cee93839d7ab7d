"""Does exactly what the manual's hands-on pages say."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import topogan as tg

DOCS = Path(__file__).parents[1] / "docs"


def follow(name, python, folder, *shorter):
    """Writes the page's files and runs its commands, those that train with `shorter` added."""
    page = (DOCS / name).read_text()
    for path, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    for command in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(command)
        start = () if program == "python" else ("-m", program)
        python(*start, *arguments, *(shorter if " train " in command else ()))


@pytest.mark.slow
def test_the_tutorial(python, tmp_path, tiny_data):
    (tmp_path / "data").mkdir()
    shutil.copy(tiny_data.path, tmp_path / "data/square32.h5")  # debug=fast names its own otherwise
    follow("tutorial.md", python, tmp_path, "debug=fast", "trainer.max_steps=4", "logger=csv")
    assert "gradient/generator/term/greyness" in (tmp_path / "runs/grey/metrics.csv").read_text()
    for picture in ("cantilever/design.png", "mine.png", "mine/design.png"):
        assert (tmp_path / picture).exists()
    assert (tmp_path / "tables/sweep.md").read_text().count("| 2/2") == 2


@pytest.mark.slow
def test_the_page_on_lightning(python, tmp_path):
    script = re.search(r"```python\n(.*?)```", (DOCS / "lightning.md").read_text(), re.DOTALL)[1]
    assert "test/compliance_error" in python("-c", script)
    follow("lightning.md", python, tmp_path, "evaluate=false")
    assert len(list(tmp_path.glob("runs/train/*/tensorboard/events*"))) > 0
    assert len(list(tmp_path.glob("runs/train/*/checkpoints/epoch=*"))) == 2


def test_the_page_on_gpus(train_tiny, capsys):
    for script in re.findall(r"```python\n(.*?)```", (DOCS / "gpu.md").read_text(), re.DOTALL):
        exec(script, {})
    assert capsys.readouterr().out.count("float64") == 2
    assert (
        "generator/idle" in (train_tiny("+loss.idle.weight=1").folder / "metrics.csv").read_text()
    )


@pytest.mark.slow
def test_the_page_on_three_dimensions(cli, tmp_path):
    page = (DOCS / "solids.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    for command in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        assert cli(*shlex.split(command)[1:])[0] == 0
    assert {"stress.png", "design.stl", "design.vtk"} <= {file.name for file in tmp_path.rglob("*")}


@pytest.mark.slow
def test_the_page_on_real_parts(python, tmp_path):
    import trimesh

    plate = trimesh.creation.box(bounds=[[-20, 0, 5], [22, 15, 17]])
    plate.export(tmp_path / "space.stl")
    trimesh.creation.box(bounds=[[-20, 0, 5], [-17, 15, 17]]).export(tmp_path / "bolts.stl")
    trimesh.creation.box(bounds=[[19, 6, 8], [22, 9, 14]]).export(tmp_path / "pin.stl")
    follow("parts.md", python, tmp_path)
    python("-c", re.search(r"```python\n(.*?)```", (DOCS / "parts.md").read_text(), re.DOTALL)[1])
    assert tg.load_problem(tmp_path / "bracket.yaml") == tg.load_problem("bolted_bracket")
    assert (tmp_path / "bracket/design.dxf").read_text().count("\nCIRCLE\n") == 3
    assert trimesh.load_mesh(tmp_path / "mount/design.stl").is_volume
    assert (tmp_path / "runs/brackets/model.safetensors").exists()


def test_the_page_on_variety(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = re.search(r"```python\n(.*?)```", (DOCS / "variety.md").read_text(), re.DOTALL)[1]
    exec(script, {})
    assert (tmp_path / "choice.png").exists()


def test_the_page_on_notebooks(tmp_path, monkeypatch, tiny_data):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tiny_data.path, "own.h5")
    page = (DOCS / "notebooks.md").read_text().partition("## Problems as dicts and files")[2]
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert f"```yaml\n{Path('beam.yaml').read_text()}```" in page
    assert Path("simp.gif").read_bytes().startswith(b"GIF89a")


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: topogan\.(\w+)$", (DOCS / "api.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(tg.__all__)


@pytest.mark.slow
def test_the_page_on_extending(python, tmp_path, tiny_data):
    shutil.copy(tiny_data.path, tmp_path / "own.h5")
    script = re.search(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)[1]
    assert python("-c", f"{script}print(predictor)").endswith("Feedback, elasticity)\n")
    follow("extending.md", python, tmp_path, "logger=csv")
    assert "generator/greyness" in (tmp_path / "runs/mine/metrics.csv").read_text()
    assert (tmp_path / "mine/design.npy").exists()
    logged = "".join(path.read_text() for path in tmp_path.glob("runs/train/*/metrics.csv"))
    assert all(name in logged for name in ("generator/learned", "critic/penalty", "/apart"))
    assert "val/peak_stress" in logged

    with pytest.raises(ValueError, match=r"(?s)unknown generator 'my_net'.*plugins="):
        tg.load_predictor(tmp_path / "runs/mine")

    installed = tmp_path / "my_parts-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: my_parts\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[topogan.plugins]\nmy_parts = my_parts\n")
    assert "my_net" in python("-c", "import topogan as tg; print(tg.load_predictor('runs/mine'))")


@pytest.mark.slow
def test_the_page_on_an_own_objective(python, tmp_path):
    shorter = ("debug=fast", "logger=csv", "evaluate=false", "+data.simp.steps=4")
    follow("own_objective.md", python, tmp_path, *shorter)
    assert "val/median_objective_error" in (tmp_path / "runs/sag/metrics.csv").read_text()
    assert '"name": "sag"' in (tmp_path / "drawn/summary.json").read_text()

"""An installed topogan, away from the checkout, has its configuration and its model."""

import os
import site
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_trains_and_predicts(python, tmp_path, source):
    if source == "wheel":
        python("-m", "build", "--no-isolation", "--outdir", "dist", ROOT)  # by way of the sdist
        [package] = tmp_path.glob("dist/*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")

    # The dependencies are borrowed. Their folder's .pth files, and so the checkout, are not.
    environment = tmp_path / "environment"
    venv.create(environment)
    [packages] = environment.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    def run(program, *arguments):
        command = [environment / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed")
    run("python", "-m", "pip", "install", *offline, package)
    assert str(packages) in run("python", "-c", "from topogan.cli.job import CONF; print(CONF)")
    assert (packages / "topogan" / "py.typed").exists()
    assert "report.html" in run("topogan", "train", "debug=fast")
    assert "fresh_from: 256" in run("topogan", "train", "experiment=release_start", "--help")
    assert "compliance" in run("topogan", "predict", "problem=cantilever", "out=design")
    assert "sample_2" in run("topogan", "predict", "problem=cantilever", "samples=2", "out=two")

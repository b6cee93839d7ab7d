"""An installed topogan, away from the checkout, has its configuration and its model."""

import os
import re
import site
import subprocess
import venv
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def install(package, folder):
    """Returns the installed package's folder, and a function that runs a program of the install."""
    # The dependencies are borrowed. Their folder's .pth files, and so the checkout, are not.
    environment = folder / "environment"
    venv.create(environment)
    [packages] = environment.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    def run(program, *arguments):
        command, env = [environment / "bin" / program, *arguments], os.environ | {"PYTHONPATH": ""}
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--ignore-installed")
    run("python", "-m", "pip", "install", *offline, package)
    assert str(packages) in run("python", "-c", "from topogan.cli.job import CONF; print(CONF)")
    assert (packages / "topogan" / "py.typed").exists()
    assert "fresh_from: 256" in run("topogan", "train", "experiment=release_start", "--help")
    return packages / "topogan", run


def test_a_wheel_trains_predicts_and_serves_the_studio(python, tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", "dist", ROOT)  # by way of the sdist
    _, run = install(*tmp_path.glob("dist/*.whl"), tmp_path)
    assert "report.html" in run("topogan", "train", "debug=fast")
    assert "compliance" in run("topogan", "predict", "problem=cantilever", "out=design")
    assert "sample_2" in run("topogan", "predict", "problem=cantilever", "samples=2", "out=two")

    command = [tmp_path / "environment/bin/topogan", "studio", "port=0", "browser=false"]
    started = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **started) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline())[0]
            with httpx.Client(base_url=address, trust_env=False) as client:
                assert "page.js" in client.get("/").text
                assert "mount" in client.get("/app.js").text
                drawing = client.post("/api", json={"kind": "start"}).json()["drawing"]
                request = {"kind": "design", "designer": "Automatic", **drawing}
                assert "one shot" in client.post("/api", json=request).json()["design"]["label"]
        finally:
            server.terminate()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_has_every_file_byte_for_byte(tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", ROOT, *arguments], text=True).split()

    package, _ = install(f"git+{ROOT.as_uri()}", tmp_path)
    listed = git("ls-tree", "-r", "HEAD", "src/topogan", "conf")  # mode, type, hash and path
    installed = [package / path.removeprefix("src/topogan/") for path in listed[3::4]]
    assert git("hash-object", "--no-filters", *installed) == listed[2::4]

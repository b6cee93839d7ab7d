"""scripts/setup picks a Python that the lock installs on, and recovers from a failed attempt."""

import shutil
import subprocess
from pathlib import Path

import pytest

# Stands in for Python, so that nothing is installed. Its pip fails while the file `offline` exists.
PYTHON = """#!/bin/sh
case "$*" in
  -c*{lacks}*) exit 1 ;;
  -c*) echo {version} ;;
  *venv\\ --clear*) rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python ;;
  *install*) [ ! -e offline ] && echo {version} >> installs ;;
esac
"""


@pytest.fixture
def checkout(tmp_path):
    for folder in ("scripts", "bin"):
        (tmp_path / folder).mkdir()
    for name in ("scripts/setup", "requirements.lock", "pyproject.toml"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path / name)
    for name in ("bash", "cat", "cksum", "cp", "dirname", "mkdir", "rm", "touch"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    return tmp_path


def add_python(path, version, lacks="nothing"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(PYTHON.format(version=version, lacks=lacks))
    path.chmod(0o755)


def run_setup(checkout, **environment):
    """Returns the exit status, what was said, and the versions that pip ran on."""
    (checkout / "installs").write_text("")
    env = {"PATH": str(checkout / "bin"), **environment}
    done = subprocess.run([checkout / "scripts/setup"], env=env, capture_output=True, text=True)
    return done.returncode, done.stderr, set((checkout / "installs").read_text().split())


@pytest.mark.parametrize("version", ["3.1", "3.10", "3.15"])
def test_it_names_the_versions_that_work_and_finds_one(checkout, version):
    add_python(checkout / "bin/python3", version)
    status, said, _ = run_setup(checkout)
    assert status == 1
    assert "Python 3.11, 3.12, 3.13, 3.14, and python3 is none" in said
    assert not (checkout / ".venv").exists()

    add_python(checkout / "bin/python3.13", "3.13")
    assert run_setup(checkout, PYTHON="python3")[0] == 1
    assert run_setup(checkout)[::2] == (0, {"3.13"})
    assert run_setup(checkout) == (0, "", set())


def test_a_python_without_venv_is_told_apart(checkout):
    add_python(checkout / "bin/python3", "3.11", lacks="ensurepip")
    assert "apt install python3-venv" in run_setup(checkout)[1]


@pytest.mark.parametrize(("version", "lacks"), [("3.15", "nothing"), ("3.11", "pip")])
def test_an_unusable_environment_is_made_anew(checkout, version, lacks):
    add_python(checkout / ".venv/bin/python", version, lacks)
    add_python(checkout / "bin/python3", "3.12")
    assert run_setup(checkout)[::2] == (0, {"3.12"})


def test_a_failed_first_attempt_is_discarded_but_a_failed_update_loses_nothing(checkout):
    add_python(checkout / "bin/python3", "3.14")
    add_python(checkout / "bin/other", "3.12")
    (checkout / "offline").touch()
    status, said, _ = run_setup(checkout)
    assert status == 1
    assert "pip could not install" in said
    (checkout / "offline").unlink()
    assert run_setup(checkout, PYTHON="other")[::2] == (0, {"3.12"})

    (checkout / ".venv/mine").touch()
    (checkout / "requirements.lock").write_text("changed")
    (checkout / "offline").touch()
    assert run_setup(checkout)[0] == 1
    (checkout / "offline").unlink()
    assert run_setup(checkout)[::2] == (0, {"3.12"})
    assert (checkout / ".venv/mine").exists()

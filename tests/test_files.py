"""Files that belong together are replaced together, or not at all."""

import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import topogan as tg
from topogan.data.store import Sample, write_dataset
from topogan.errors import TopoganError
from topogan.files import remove, together, write_text
from topogan.formats.designs.design_files import write_design
from topogan.formats.designs.sample_folders import write_samples

TOO_LARGE = r"cannot be written \(File too large\)\.\nFree some space"


def contents(folder):
    found = folder.rglob("*")
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in found}


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes, so real writes fail as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def design(seed, raw=False):
    problem = tg.load_problem("mbb")
    density = np.random.default_rng(seed).uniform(0.5, 1, problem.shape)
    return tg.Design(problem, density, raw=density if raw else None)


@pytest.fixture
def folder(tmp_path):
    for name in "abc":
        (tmp_path / name).write_text("old")
    return tmp_path


@together()
def change(folder):
    write_text(folder / "a", "new")
    remove(folder / "b")
    write_text(folder / "d", "new")
    remove(folder / "c")
    write_text(folder / "c", "new")


def test_changes_take_effect_when_the_outer_block_ends(folder):
    with together():
        change(folder)
        assert [(folder / name).read_text() for name in "abc"] == ["old"] * 3
    assert contents(folder) == dict.fromkeys("acd", b"new")


def test_an_interruption_changes_nothing(folder):
    @together()
    def interrupted():
        change(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert contents(folder) == dict.fromkeys("abc", b"old")


def test_a_failed_rename_undoes_those_before_it(folder, monkeypatch):
    def locked(source, target, replace=Path.replace):
        if target.name == "c":
            raise PermissionError(13, "Permission denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(TopoganError, match=r"c: cannot be written \(Permission denied\)"):
        change(folder)
    assert contents(folder) == dict.fromkeys("abc", b"old")


@pytest.mark.parametrize("size", [0, 2500, 12_000, 30_000])
def test_hdf5_on_a_full_disk_gives_the_short_error(tmp_path, size):
    samples = [Sample(made.problem, made.density, "test") for made in map(design, range(3))]
    with pytest.raises(TopoganError, match=f"h5: {TOO_LARGE}"), room_for(size):
        write_dataset(tmp_path / "set.h5", samples, {})
    assert not contents(tmp_path)


@pytest.mark.parametrize("name", ["design.npy", "design.h5", "design.png", "summary.json"])
@pytest.mark.parametrize("several", [False, True])
def test_a_full_disk_keeps_the_earlier_designs(tmp_path, monkeypatch, name, several):
    def write(*designs):
        if several:
            write_samples(tmp_path, designs, {})
        else:
            write_design(tmp_path, designs[0], {})

    def savefig(_, path, **options):  # drawing is slow
        path.write_text(str(options) + str(path))

    def full(source, mode="r", *more, opening=Path.open, **options):
        if mode == "r+b" and source.suffix == Path(name).suffix:
            raise OSError(28, "No space left on device")
        return opening(source, mode, *more, **options)

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", savefig)
    write(design(0, raw=True))
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(TopoganError, match=f"{name}: cannot be written"):
        write(design(1), design(2))
    assert contents(tmp_path) == before


def test_matplotlib_on_a_full_disk_gives_the_short_error(tmp_path):
    from topogan.plots.structures import save

    figure = tg.plot(design(0))
    with pytest.raises(TopoganError, match=f"png: {TOO_LARGE}"), room_for(1000):
        save(figure, tmp_path / "design.png")
    assert not contents(tmp_path)

"""Fingerprints of a run's training data, so that it never resumes on other data."""

from pathlib import Path

from topogan.errors import InputError
from topogan.files import write_json
from topogan.formats.run_folder import RECORD, RunFolder
from topogan.runs.ranks import rank


def known_input(folder: Path) -> str | None:
    """The fingerprint of the data that the folder's run has trained on, if it noted one."""
    run = RunFolder(folder)
    return run.record.get("input") if run.holds_work else None


def note_input(folder: Path, fingerprint: str, key: str = "input") -> None:
    record = RunFolder(folder).record
    if record and record.get(key) != fingerprint and not rank():
        write_json(folder / RECORD, {**record, key: fingerprint})


def changed_input(what: str, folder: Path, other_way: str = "") -> InputError:
    return InputError(
        f"{what} has changed since the run in {folder} began.\n"
        f"Restore it, or choose another folder for a new run{other_way and '; '}{other_way}."
    )

"""A job's record in its folder: config.yaml and run.json."""

import subprocess
from pathlib import Path
from typing import Any

import yaml

import topogan
from topogan.files import together, write_json, write_text
from topogan.formats.run_folder import CONFIG, RECORD, VERSION
from topogan.runs.job import PlainJob


@together()
def write_record(job: PlainJob, **details: Any) -> dict[str, Any]:
    record = {"version": VERSION, "verb": job.verb, "overrides": job.overrides}
    record |= {"code": code_version(), **details}
    write_json(job.folder / RECORD, record)  # first: a configuration alone might be anybody's
    write_text(job.folder / CONFIG, yaml.safe_dump(job.config, sort_keys=False, allow_unicode=True))
    return record


def code_version() -> dict[str, Any]:
    """The release, and for a checkout the commit and whether tracked files differ from it."""
    version: dict[str, Any] = {"topogan": topogan.__version__}
    root = Path(topogan.__file__).parents[2]

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=20).decode()

    if not (root / ".git").exists():
        return version
    try:
        modified = bool(git("status", "--porcelain", "--untracked-files=no"))
        return {**version, "commit": git("rev-parse", "HEAD").strip(), "modified": modified}
    except (OSError, subprocess.SubprocessError):
        return version

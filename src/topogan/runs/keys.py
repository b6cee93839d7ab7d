"""Warnings about configuration keys that the user set and nothing reads."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from topogan.configuration import flattened, is_under
from topogan.errors import warn
from topogan.runs.job import PlainJob

# The top-level keys that every training task reads.
RUN_KEYS = ["task", "plugins", "seed", "tiny", "trainer", "callbacks", "logger"]
RUN_KEYS += ["monitor", "monitor_mode", "resume", "checkpoints", "checkpoint_minutes"]


def warn_of_unread_keys(job: PlainJob, read: Iterable[str]) -> None:
    """Warn of each key that the user set, unless it lies under `read` or a `${...}` uses it."""
    read = {*read, *(RUN_KEYS if "trainer" in job.config else ())}
    if "data" in read and job.verb != "generate" and not _uses_recipe(job.config["data"]):
        read = read - {"data"} | {"data.path"}
    known = [key for key in flattened(job.config) if is_under(key, read)]
    for key in job.given_keys:
        if not is_under(key, read):
            warn(f"nothing reads the key {key}. {_advice(key, known)}")


def _advice(key: str, known: list[str]) -> str:
    cause = ""
    if key.startswith("data.") and "data.path" in known:
        cause = "A data set that exists is used as it is. "
        known = [other for other in known if not is_under(other, ["generator", "critic"])]
    # Compare last words, for a key is often put in the wrong group. The shortest path wins.
    by_name = {other.rpartition(".")[2]: other for other in sorted(known, key=len, reverse=True)}
    close = get_close_matches(key.rpartition(".")[2], by_name, n=1, cutoff=0.8)
    return cause + (f"Did you mean {by_name[close[0]]}=...?" if close else "Leave it out.")


def _uses_recipe(data: dict) -> bool:
    path = data["path"]
    return "suite" in data and (path is None or not Path(str(path)).expanduser().exists())

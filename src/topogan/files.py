"""Atomic writes, which a crash cannot leave half done, and the shared steps of reading files."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from topogan.errors import InputError, TopoganError


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `target`, with its suffix. On success it replaces `target`."""
    target = Path(target)
    draft = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}.draft{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TopoganError(
            f"{target}: cannot be written ({error.strerror or error}).\n"
            "Free some space or choose another folder; any earlier version is untouched."
        ) from error


def write_text(target: str | Path, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(target: str | Path, content: object) -> None:
    write_text(target, json.dumps(content, indent=2) + "\n")


@contextmanager
def failing_as(message: str) -> Iterator[None]:
    """Raise `InputError(message)` if a library fails inside. Damaged files fail in many ways."""
    try:
        yield
    except TopoganError:
        raise
    except Exception:
        raise InputError(message) from None

"""Atomic writes, which a crash cannot leave half done, and the shared steps of reading files."""

import errno
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from topogan.errors import InputError, TopoganError

# In the open `together` block: each target's draft, or `None` to remove it; and the tidying up.
_pending: ContextVar[tuple[dict[Path, Path | None], ExitStack]] = ContextVar("pending")


@contextmanager
def together() -> Iterator[None]:
    """Change several files, or none: writes and removals inside take effect when the block ends.

    Until then the targets are as they were. A block inside another is part of the outer one.
    """
    if _pending.get(None):
        yield
        return
    changes: dict[Path, Path | None] = {}
    with ExitStack() as tidying:
        tidying.callback(_pending.reset, _pending.set((changes, tidying)))
        yield
        with ExitStack() as undoing:
            for target, draft in changes.items():
                with _writing(target):
                    if len(changes) > 1:
                        _prepare_undo(target, undoing, tidying)
                    if draft:
                        draft.replace(target)
                    else:
                        target.unlink(missing_ok=True)
            undoing.pop_all()


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `target`, with its suffix. On success it replaces `target`."""
    target = Path(target)
    with together(), _writing(target):
        changes, tidying = _pending.get()
        if target.is_dir() and not target.is_symlink():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = _draft_of(target, tidying)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        changes[target] = draft


def remove(target: Path) -> None:
    """Remove a file, if it exists. Inside `together`, a later write of it takes its place."""
    with together():
        _pending.get()[0][target] = None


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


def _draft_of(target: Path, tidying: ExitStack) -> Path:
    draft = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}.draft{target.suffix}")
    tidying.callback(_try, draft.unlink)
    return draft


def _prepare_undo(target: Path, undoing: ExitStack, tidying: ExitStack) -> None:
    """A rename can fail too, as on Windows when the file is open. A hard link takes no space."""
    if not target.exists():
        undoing.callback(_try, target.unlink)
        return
    earlier = _draft_of(target, tidying)
    _try(earlier.hardlink_to, target)  # FAT has no links, and so no undo
    undoing.callback(_try, earlier.replace, target)


def _try(action: Callable[..., object], *arguments: Path) -> None:
    with suppress(OSError):
        action(*arguments)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        # h5py raises either kind, and may give the system's error only within a long message.
        if number := re.search(r"errno = (\d+)", str(error)):
            cause = os.strerror(int(number[1]))
        elif isinstance(error, OSError):
            cause = error.strerror or str(error)
        else:
            raise
        raise TopoganError(
            f"{target}: cannot be written ({cause}).\n"
            "Free some space or choose another folder; any earlier version is untouched."
        ) from error

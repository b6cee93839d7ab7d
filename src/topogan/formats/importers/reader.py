"""The base class of the importers, and the rules that give a file its split."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from topogan.data.store import SPLITS, Sample
from topogan.errors import InputError

_SPLIT_WORDS = {split: split for split in SPLITS}
_SPLIT_WORDS |= {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}
_READ_ERRORS = OSError, EOFError, RuntimeError, ValueError, TypeError, LookupError, ArithmeticError


@dataclass(frozen=True)
class Entry:
    """A sample, and optional ways to check it against what else the source stored.

    `verify` returns a relative difference, or raises `InputError` if that is large.
    `mend` returns the corrected sample if the source recorded it wrongly, or else None.
    """

    sample: Sample
    verify: Callable[[], float] | None = None
    mend: Callable[[], Sample | None] | None = None


class Reader(ABC):
    """Reads the samples of one file or folder. They are asked for in order, from one thread."""

    title: ClassVar[str]
    evidence: ClassVar[str] = ""  # what `Entry.verify` compares with
    radius: ClassVar[float | None] = None  # of the source's filter, for references and polish
    reading: tuple[object, ...] = ()  # anything inferred that changes how the files are read
    count: int

    def __init__(self, path: Path, source: Path) -> None:
        self.path, self.split = path, split_by_name(path, source)
        self.open_files = ExitStack()

    @staticmethod
    @abstractmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        """Pick a path for each reader, damaged files included, or none if the format differs."""

    @abstractmethod
    def read(self, index: int) -> Entry: ...

    def name(self, index: int) -> str:
        return f"{self.path}, sample {index}"

    def files(self, index: int) -> list[Path]:
        """The files that a sample comes from. If one changes, the sample is read again."""
        return [self.path]

    def open(self) -> Any:  # noqa: B027
        """Open what stays open between reads, entering any file into `open_files`."""

    @cached_property
    def handle(self) -> Any:
        """The result of `open`, kept from its first use until `close`."""
        return self.open()

    def close(self) -> None:
        """Release files and buffers. A later `read` opens them again."""
        vars(self).pop("handle", None)
        self.open_files.close()


def split_by_name(path: Path, source: Path) -> str:
    """The split that a word of the file's name gives, or else its folder."""
    for word in re.findall("[a-z]+", path.stem.lower()):
        if word in _SPLIT_WORDS:
            return _SPLIT_WORDS[word]
    return split_by_folder(path, source)


def split_by_folder(path: Path, source: Path) -> str:
    """The innermost folder within the source that is named after a split; by default train."""
    for folder in path.parents:
        if folder.is_relative_to(source) and folder.name.lower() in _SPLIT_WORDS:
            return _SPLIT_WORDS[folder.name.lower()]
    return "train"


@contextmanager
def foreign_data() -> Iterator[None]:
    """Turn a failure to read another program's file into an `InputError` that quotes the cause."""
    try:
        yield
    except InputError:
        raise
    except _READ_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"truncated, damaged or not laid out as expected ({' '.join(cause.split()):.120}).\n"
            "Copy or download it again."
        ) from None

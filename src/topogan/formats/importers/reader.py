"""What an importer has to provide."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from topogan.data.store import Sample
from topogan.errors import InputError

_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
    "unseen": "unseen",
}


@dataclass(frozen=True)
class Entry:
    """A sample, and a way to test it against what else the source stored.

    `verify` returns the relative difference that it found, or raises InputError if that is large.
    `mend` returns the sample as it must have been, if the source has recorded it wrongly.
    """

    sample: Sample
    verify: Callable[[], float] | None = None
    mend: Callable[[], Sample | None] | None = None


class Reader(ABC):
    """The samples of one file or folder. They are asked for in order, from one thread."""

    title: ClassVar[str]
    evidence: ClassVar[str] = ""  # what `Entry.verify` compares with
    radius: ClassVar[float | None] = None  # of the source's filter, for references and polish
    reading: tuple[object, ...] = ()  # what has been worked out about how to read the files
    count: int

    def __init__(self, path: Path, source: Path) -> None:
        self.path, self.split = path, split_by_name(path, source)

    @staticmethod
    @abstractmethod
    def find(source: Path, files: list[Path]) -> list[Path]:
        """The path for each reader, damaged files included; none if this is another format."""

    @abstractmethod
    def read(self, index: int) -> Entry: ...

    def name(self, index: int) -> str:
        return f"{self.path}, sample {index}"

    def files(self, index: int) -> list[Path]:
        """The files that a sample comes from. If one changes, the sample is read again."""
        return [self.path]

    def close(self) -> None:  # noqa: B027
        """Let go of files and buffers. A later `read` opens them again."""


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
    """Turn the many ways in which other people's files fail to be read into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        RuntimeError,
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"truncated, damaged or not laid out as expected ({' '.join(cause.split()):.120}).\n"
            "Copy or download it again."
        ) from None

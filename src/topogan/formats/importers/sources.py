"""Recognising a source, and opening its files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from topogan.errors import InputError, require_choice
from topogan.formats.importers.discovery import files_under
from topogan.formats.importers.engibench import EngiBench
from topogan.formats.importers.native_files import ProblemFolder, Stored
from topogan.formats.importers.nito import NITO
from topogan.formats.importers.opento import OpenTO
from topogan.formats.importers.quickto import QuickTO
from topogan.formats.importers.reader import Entry, Reader, foreign_data
from topogan.formats.importers.selto import SELTO
from topogan.formats.importers.topodiff import TopoDiff
from topogan.formats.importers.topologygan import TopologyGAN

# The first that finds its files wins.
FORMATS: dict[str, type[Reader]] = {
    "topodiff": TopoDiff,
    "nito": NITO,
    "opento": OpenTO,
    "engibench": EngiBench,
    "topologygan": TopologyGAN,
    "quickto": QuickTO,
    "selto": SELTO,
    "folder": ProblemFolder,
    "topogan": Stored,
}


@dataclass(frozen=True)
class Source:
    format: str
    readers: list[Reader]
    unreadable: list[str]  # a message for each file that could not be opened

    @property
    def count(self) -> int:
        return sum(reader.count for reader in self.readers)


def open_source(path: Path, format: str | None, out: Path) -> Source:
    """Detect the format, unless it is given, and make a reader for each file but `out`."""
    if format is not None:
        require_choice("format", format, FORMATS)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.\nCheck the path.")
    files = [path] if path.is_file() else [file for file in files_under(path) if file != out]
    for name in [format] if format else FORMATS:
        if found := FORMATS[name].find(path, files):
            break
    else:
        raise InputError(
            f"{path}: no {f'{format} ' if format else ''}data set was recognised here.\n"
            "Give the files of QuickTO, TopoDiff, TopologyGAN, EngiBench, NITO, OpenTO or SELTO, "
            "unpacked, or a folder of problem files with their designs."
        )
    readers, unreadable = [], []
    for file in found:
        try:
            with blaming(str(file)), foreign_data():
                readers.append(FORMATS[name](file, path))
            readers[-1].close()
        except InputError as error:
            unreadable.append(str(error))
    return Source(name, readers, unreadable)


def read_samples(reader: Reader, indices: Iterable[int]) -> Iterator[tuple[str, Entry | str]]:
    """Yield each sample's name and its entry, or its error message. Then close the reader."""
    for index in indices:
        try:
            with blaming(reader.name(index)), foreign_data():
                entry: Entry | str = reader.read(index)
        except InputError as error:
            entry = str(error)
        yield reader.name(index), entry
    reader.close()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put `name` in front of an input error, unless it already begins with an absolute path."""
    try:
        yield
    except InputError as error:
        named = Path(str(error).partition(": ")[0]).is_absolute()
        raise InputError(str(error) if named else f"{name}: {error}") from None

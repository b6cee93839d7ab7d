"""A grid of densities from an array, a picture or a table, in picture order."""

import csv
import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image

from topogan.errors import InputError
from topogan.files import failing_as
from topogan.formats.designs.array_archives import archived_arrays
from topogan.formats.typed_text import read_text, typed_number
from topogan.mechanics.fem.grid import check_shape, check_size

MAX_TABLE_BYTES = 32 * 2**20
ROUNDING = 1e-4  # how far outside 0 to 1 another program's arithmetic may leave a density
WHITES = [1, 255, 65535]  # the values that stand for white in pictures
TOO_DARK = (
    "the picture's shades are all dark, as when a mask of 0 and 1 is saved without scaling.\n"
    "Save it in black and white, with 8 bits from 0 to 255."
)
_GAP = re.compile(r"[-+]?(nan|inf\w*|n/?a|null|none|#.*|-*|\?)", re.IGNORECASE)


def as_density(values: ArrayLike) -> np.ndarray:
    """Check that values lie from 0 to 1, up to rounding, and return them as float64."""
    density = np.array(values, dtype=float)
    if not np.isfinite(density).all():
        raise InputError("the design holds NaN or infinity.\nUse 0 (void) to 1 (solid).")
    if density.min() < -ROUNDING or density.max() > 1 + ROUNDING:
        raise InputError(
            f"the design runs from {density.min():g} to {density.max():g}.\n"
            "Use values from 0 (void) to 1 (solid)."
        )
    return density.clip(0, 1)


@failing_as("the file is truncated, or is not an array of numbers.\nSave it with numpy.save.")
def read_array(path: Path) -> np.ndarray:
    array = np.lib.format.open_memmap(path, "r")  # nothing is read before the size is known
    _require_grid(array.shape, array.dtype)
    return array


def read_archive(path: Path) -> np.ndarray:
    """The only array in a `.npz` file, or else the one named `density` or `design`."""
    with archived_arrays(path) as arrays:
        names = [n for n in arrays if len(arrays) == 1 or n in ("density", "design")]
        if len(names) != 1:
            raise InputError(
                f"it holds the arrays {list(arrays)!r:.80}.\n"
                "Save the design alone, or as the one array named density or design."
            )
        array = arrays[names[0]]
        _require_grid(array.shape, array.dtype)
        return array.whole()


def grid_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Drop the axes of length 1, such as batch and channel, that networks put around a grid."""
    long = tuple(side for side in shape if side != 1)
    return shape if len(shape) <= 2 else (1,) * (2 - len(long)) + long


def _require_grid(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if len(grid_shape(shape)) not in (2, 3) or dtype.kind not in "biuf":
        raise InputError(
            f"the array is {dtype} of shape {shape}.\n"
            "Use (height, width) numbers, or in 3D (depth, height, width)."
        )
    check_shape(grid_shape(shape))


@failing_as("the file is truncated or not a PNG.\nCopy or save it again.")
def read_picture(path: Path) -> np.ndarray:
    """Read a grey PNG with a pixel for each element. Black is solid; white and clear are void."""
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
        check_size(image.height, image.width)
        pixels = np.asarray(image.convert("RGBA")) / 255
        if (np.ptp(pixels[..., :3], axis=2) * pixels[..., 3]).max() > 0.25:
            raise InputError(
                "the picture has colours, as a plot does.\nUse a grey one with a pixel for each "
                "element and black for solid, or the .npy file."
            )
        dark = darkness(image)
        if 1 - 1.001 / 255 < dark.min() < dark.max():  # such as a mask of 0 and 1, saved as it is
            raise InputError(TOO_DARK)
        return dark


def darkness(image: Image.Image) -> np.ndarray:
    """Each pixel's darkness, from 0 for white or transparent to 1 for black."""
    if image.mode[0] in "IF":  # one channel, of more than 8 bits
        values = np.asarray(image, float)
        # Only unsigned 16 bits have a fixed white. Resampling may overshoot the others'.
        whites = [65535] if image.mode.startswith("I;16") or image.format == "PNG" else WHITES
        fitting = [white for white in whites if np.abs(values / white - 0.5).max() <= 0.75]
        if not fitting or values.min() < -0.25 * max(values.max(), 1):
            raise InputError(
                f"the picture's values run from {values.min():g} to {values.max():g}.\n"
                "Use 0 for black, and 1 or 255 for white."
            )
        level = (values / fitting[0]).clip(0, 1)
        inverted = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return (level if inverted else 1 - level) * (values != image.info.get("transparency"))
    pixels = np.asarray(image.convert("RGBA"))
    return (1 - pixels[..., :3].mean(axis=2) / 255) * (pixels[..., 3] / 255)


def read_table(path: Path) -> np.ndarray:
    """Read a CSV file with a row for each row of elements. Skip titles, headings and numbering."""
    lines = [
        (number, line)
        for number, line in enumerate(read_text(path, MAX_TABLE_BYTES).split("\n"), start=1)
        if line.strip() and not re.match(r"\s*#(?![A-Z/0]+[!?,;\t])", line)  # #N/A is no comment
    ]
    delimiter = max("\t;|, ", key=lambda mark: _numbers_among(lines[:40], mark))
    rows = [(number, _cells(line, delimiter)) for number, line in lines]
    rows = [(number, cells) for number, cells in rows if any(cells)]
    for end in (0, -1):
        while rows and _is_text(rows[end][1]):
            rows.pop(end)
    if rows and _is_numbering(rows[0][1][1:] if rows[0][1][0] == "" else rows[0][1]):
        rows.pop(0)
    if not rows:
        raise InputError("the table holds no numbers.\nWrite a row for each row of elements.")
    used = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    first, last = min(used), max(used)
    if last > first and _is_numbering(["".join(cells[first : first + 1]) for _, cells in rows]):
        first += 1
    check_size(len(rows), last + 1 - first)
    return np.array([_row(number, cells, range(first, last + 1)) for number, cells in rows])


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _value(cell: str) -> float | None:
    number = typed_number(cell.removesuffix("%").replace(",", "."))  # no density has thousands
    return number / 100 if number and cell.endswith("%") else number


def _numbers_among(lines: list[tuple[int, str]], delimiter: str) -> int:
    return sum(_value(cell) is not None for _, line in lines for cell in _cells(line, delimiter))


def _is_text(cells: list[str]) -> bool:
    """Whether a row has words and no numbers. A row of NaN is a fault, not a heading."""
    values = [_value(cell) for cell in cells]
    words = [v is None and not _GAP.fullmatch(cell) for cell, v in zip(cells, values, strict=True)]
    return any(words) and all(value is None for value in values)


def _is_numbering(cells: list[str]) -> bool:
    """Whether the cells count 0, 1, 2 and so on, as pandas' index does and no densities can."""
    values = [_value(cell) for cell in cells if cell]
    counts: list[list] = [list(range(start, start + len(values))) for start in (0, 1)]
    return values in counts and len(values) > 1 and values[-1] != 1


def _row(line: int, cells: list[str], columns: range) -> list[float]:
    values = []
    for column in columns:
        cell = cells[column] if column < len(cells) else ""
        value = _value(cell)
        if value is None or not -ROUNDING <= value <= 1 + ROUNDING:
            found = f"holds {cell!r:.40}" if cell else "is empty"
            raise InputError(
                f"line {line}, column {column + 1} {found}.\n"
                "Give every element a density from 0 (void) to 1 (solid), and remove all else."
            )
        values.append(value)
    return values


# In the order of preference, for a design that was saved in several ways.
READERS: dict[str, Callable[[Path], np.ndarray]] = {
    ".npy": read_array,
    ".csv": read_table,
    ".tsv": read_table,
    ".png": read_picture,
    ".npz": read_archive,
}


def are_archives(paths: Iterable[str | Path]) -> bool:
    return all(Path(path).suffix.lower() == ".npz" for path in paths)

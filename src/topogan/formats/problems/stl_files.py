"""The triangles of an STL file, in the dialects that programs write.

trimesh's `load_stl` reads binary files, once their length is put right. From text it drops a solid
that is cut short without a word, and it fails on `end solid`, decimal commas and other dialects.
"""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from typing import NamedTuple

import numpy as np

from topogan.errors import InputError
from topogan.text_encoding import decoded

TRUNCATED = "the file is truncated, or is not STL.\nExport the body as STL again."
HEADER, RECORD = 84, 50  # bytes of a binary file, before its triangles and for each
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_VERTEX = rf"\s+vertex\s+({_NUMBER})\s+({_NUMBER})\s+({_NUMBER})"
# A facet's corners. The loop's opening matches alone too, so that a faulty facet is not skipped.
_LOOP = re.compile(rf"outer\s*loop\b(?:{_VERTEX * 3}\s+end\s*loop)?", re.ASCII)
# The end of a solid, unless another begins after it, if only with a letter.
_ENDING = re.compile(r"end\s*solid[^\r\n]*+\s*+(?!so?l?i?d?\b|facet)")


class Triangles(NamedTuple):
    corners: np.ndarray  # (count, 3 corners, 3 axes)
    tolerance: float  # how far rounding may have moved two coordinates apart
    ended: bool  # whether the file marks its end


def read_stl(content: bytes) -> Triangles:
    """Read a binary or a text file. Only its zero bytes tell which, as both may say `solid`."""
    if not content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        if b"\0" in content[:HEADER]:  # as in any count under 16 million
            return _read_binary(content)
        content = content.rstrip(b"\0")
    try:
        text = decoded(content, "replace")[0]
    except InputError:
        raise InputError(TRUNCATED) from None
    return _read_text(text.lower())


def _read_binary(content: bytes) -> Triangles:
    from trimesh.exchange.stl import load_stl

    count = int.from_bytes(content[HEADER - 4 : HEADER], "little")
    room, spare = divmod(len(content) - HEADER, RECORD)
    trailer = content[HEADER + RECORD * count :].strip(b"\0")
    if count < room and b"\0" in trailer:  # it is neither padding nor a comment
        if spare:
            raise InputError(
                f"other data follow its {count} triangles, or it is not STL.\n"
                "Export all bodies as one STL file."
            )
        count = room  # a program that streams its triangles may never go back to count them
    if not 0 < count <= room:
        raise InputError(TRUNCATED)
    whole = bytes(HEADER - 4) + count.to_bytes(4, "little") + content[HEADER:][: RECORD * count]
    values, places = np.unique(load_stl(io.BytesIO(whole))["vertices"], return_inverse=True)
    # The shortest decimal is the number that was drawn: 2500.3, not 2500.300049.
    corners = values.astype("f4").astype(str).astype(float)[places].reshape(-1, 3, 3)
    return Triangles(corners, _single_precision(corners), True)


def _read_text(text: str) -> Triangles:
    loops = list(_LOOP.finditer(text))
    if not loops:
        raise InputError(TRUNCATED)
    rest = text[loops[-1].end() :]
    ended = bool(_ENDING.search(rest))
    if not ended and not re.fullmatch(r"\s*end\s*facet\s*", rest):
        raise InputError(TRUNCATED)
    if faulty := next((loop for loop in loops if loop[1] is None), None):
        line = len(text[: faulty.end()].splitlines())
        raise InputError(
            f"line {line}: this facet does not have three vertices of three numbers.\n"
            "Export the body as STL again."
        )
    numbers = " ".join(" ".join(loop.groups()) for loop in loops).replace(",", ".")
    corners = np.fromstring(numbers, sep=" ").reshape(-1, 3, 3)
    tolerance = _single_precision(corners) + _last_digit(numbers[:100_000].split()[:-1], corners)
    return Triangles(corners, tolerance, ended)


def _single_precision(corners: np.ndarray) -> float:
    if not (largest := np.abs(corners).max()) < 1e15:
        raise InputError(f"a coordinate is {largest:g}.\nExport the body as STL again.")
    return 2 * float(np.spacing(np.float32(largest)))


def _last_digit(numbers: list[str], corners: np.ndarray) -> float:
    """The step between neighbouring numbers, as they are printed. `%g` keeps six digits."""
    if all(re.fullmatch(r".*\.\d{6}", number) for number in numbers):
        return 1e-6
    digits = max(6, *(len(re.sub(r"e.*|\D", "", number).lstrip("0")) for number in numbers))
    return float(10 ** (np.floor(np.log10(np.abs(corners).max() or 1)) + 1 - digits))

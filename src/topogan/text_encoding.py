"""Turning the bytes of a file that a person saved into text."""

from codecs import BOM_UTF8

from charset_normalizer import from_bytes

from topogan.errors import InputError

# Latin-1 stands for any Windows code page, for it alone accepts every byte.
_RANKS = {"utf_8": 0, "latin_1": 1, "utf_16_le": 2, "utf_16_be": 2, "utf_32_le": 2, "utf_32_be": 2}


def decoded(content: bytes, errors: str) -> tuple[str, str]:
    """Decode `content`, and return the text, with any byte-order mark, and its codec.

    `errors` is passed to `bytes.decode`.
    """
    # Files of numbers have too few words for the library's own ranking, so it only breaks ties.
    readings = from_bytes(content, cp_isolation=list(_RANKS), threshold=float("inf"))
    codecs = [reading.encoding for reading in readings if "\0" not in str(reading)]
    if not codecs:
        raise InputError("this is not a text file.\nSave it as plain text, in UTF-8.")
    codec = min(codecs, key=_RANKS.__getitem__).replace("latin_1", "cp1252")
    codec = "utf_8" if content.startswith(BOM_UTF8) else codec  # declared, even if a byte is wrong
    return content.decode(codec, errors), codec

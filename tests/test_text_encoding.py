import pytest
from hypothesis import given
from hypothesis import strategies as st

from topogan.text_encoding import decoded

WESTERN = ["pièce", "µg/l", "°C", "€", "–", "“a”", "Ø", "½", "×", "\u00a0", "Ã", "\x1a"]
OTHER = ["−", "Kč", "温度温度", "😀", "вес", "\u200b"]


def text_of(words, rows):
    return ",".join([*words, "a"]) + "\r\n" + "0.25,1\r\n" * rows


@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        *((mark, c) for mark in ("", "\ufeff") for c in ("utf_8", "utf_16_le", "utf_16_be")),
        ("\ufeff", "utf_32_le"),
        ("\ufeff", "utf_32_be"),
    ],
)
@given(words=st.lists(st.sampled_from(WESTERN + OTHER), max_size=3), rows=st.integers(1, 50))
def test_unicode_is_read_as_it_was_written(mark, codec, words, rows):
    text = mark + text_of(words, rows)
    assert decoded(text.encode(codec), "strict") == (text, codec)


@given(words=st.lists(st.sampled_from(WESTERN), max_size=3), rows=st.integers(0, 50))
def test_so_is_windows_western(words, rows):
    text = text_of(words, rows)
    assert decoded(text.encode("cp1252"), "strict")[0] == text


def test_any_other_code_page_comes_back_whole():
    content = text_of(["Ťažký", "kosť"], 2).encode("cp1250")
    text, codec = decoded(content, "surrogateescape")
    assert text.encode(codec, "surrogateescape") == content


def test_a_mark_outweighs_a_stray_byte():
    assert decoded(b"\xef\xbb\xbfa,\xe9", "replace") == ("\ufeffa,\ufffd", "utf_8")

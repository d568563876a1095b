"""A configuration is read as it was meant, or refused with the cause."""

from pathlib import Path

import pytest

from toolcrib import Permission, ToolcribError, load


def denying(folder):
    return f'allow = []\npermissions.deny = ["read:file:{folder}/*"]'


def forbids(folder):
    return load().permissions.forbids(Permission("read", f"file:{folder}/a"))


@pytest.mark.parametrize("folder", ["données", "łódź", "секрет", "密"])
@pytest.mark.parametrize("comment", [b"\n# caf\xe9", b" # caf\xe9", b"\n# \x81"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_stray_byte_in_utf8_is_refused_with_its_place(folder, comment, encoding):
    Path("toolcrib.toml").write_bytes(denying(folder).encode(encoding) + comment)
    line = 3 if b"\n" in comment else 2
    with pytest.raises(ToolcribError, match=f"mixes encodings.* 0x(E9|81) at line {line},"):
        load()


def test_a_stray_byte_within_a_utf8_value_is_refused():
    Path("toolcrib.toml").write_bytes(denying("données/X").encode().replace(b"X", b"\xe9"))
    with pytest.raises(ToolcribError, match="mixes encodings"):
        load()


@pytest.mark.parametrize("folder", ["données", "é", "„groß“", "«\xa0café\xa0»", "§±¤™"])
def test_windows_1252_opens_with_a_warning(folder, caplog):
    Path("toolcrib.toml").write_text("# Viel Spaß…\n" + denying(folder), "cp1252")
    assert forbids(folder)
    [warning] = caplog.messages
    assert "toolcrib.toml" in warning
    assert "Windows-1252" in warning


@pytest.mark.parametrize("folder", ["é", "§±¤™", "ÀÉÎ", "😀", "\u200b", "宽é", "coding=cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_short_and_odd_unicode_is_never_taken_for_another_encoding(folder, encoding, caplog):
    Path("toolcrib.toml").write_text(denying(folder), encoding)
    assert forbids(folder)
    assert caplog.text == ""


def test_the_encoding_of_another_tools_pyproject_does_not_matter(caplog):
    Path("pyproject.toml").write_bytes('name = "é"'.encode() + b" # \xe9")
    assert load(env={"TOOLCRIB_ALLOW": "[]"}).timeout == 60
    assert caplog.text == ""
    Path("pyproject.toml").write_text("[tool.toolcrib]\nallow = []\ntimeout = 2", "utf-16")
    assert load().timeout == 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("timeout =\xa030", "Line 2, column 10 has U+00A0 (NO-BREAK SPACE)"),
        ("timeout\u202f= 30", "NARROW NO-BREAK SPACE"),
        ("\u3000timeout = 30", "IDEOGRAPHIC SPACE"),
        ("timeout = 30\u200b", "ZERO WIDTH SPACE"),
        ("\ufefftimeout = 30", "U+FEFF"),
        ("locked = tr\xadue", "SOFT HYPHEN"),
        ("locked = tru\u0435", "CYRILLIC SMALL LETTER IE"),
        ("timeout \uff1d 30", "FULLWIDTH EQUALS SIGN"),
        ("allow = [“a”]", "LEFT DOUBLE QUOTATION MARK"),
        ('allow = ["é”]', "RIGHT DOUBLE QUOTATION MARK"),
        ("allow = ['a\u2019]", "RIGHT SINGLE QUOTATION MARK"),
        ("timeout = 30\x0c", "U+000C"),
    ],
)
@pytest.mark.parametrize("end", ["", "\n"])
def test_a_misleading_character_is_named(line, words, end):
    Path("toolcrib.toml").write_text(f"# — a comment\n{line}{end}", "utf-8")
    with pytest.raises(ToolcribError, match="cannot be read as TOML") as caught:
        load()
    assert words in str(caught.value)


def test_an_ordinary_letter_is_not_blamed():
    Path("toolcrib.toml").write_text('allow = ["é" "b"]', "utf-8")
    with pytest.raises(ToolcribError, match="cannot be read as TOML") as caught:
        load()
    assert "U+" not in str(caught.value)

"""Reading long lines and PDFs in parts, and replacing every match."""

import re

import pytest

from pdfs import make_encrypted_pdf, make_pdf


def all_parts(call, name="read_file", **arguments):
    """Follow the notices to the end of a file."""
    parts, position = [], {}
    while True:
        result = call(name, **arguments, **position)
        assert result.ok, result.content
        notice = re.search(r"\n\[[^\n]*Read on with (.*)\.\]\Z", result.content)
        if not notice:
            return [*parts, result.content]
        parts.append(result.content[: notice.start()])
        position = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)", notice[1])}


@pytest.mark.parametrize("length", [799, 800, 801, 1600, 5000])
def test_long_lines_can_be_read_to_their_end(files, root, length):
    text = f"short\n{'é' * length}\n\n{'word, ' * length}\n{'x' * length}"
    (root / "a").write_text(text, encoding="utf-8")
    assert "".join(all_parts(files(max_output=1000), path="a")) == text
    single = files(max_output=1000, single_tool=True)
    assert "".join(all_parts(single, "file_operation", operation="read", path="a")) == text


def test_a_column_beyond_the_line_is_an_error(call, root):
    (root / "a").write_text("one\n" + "x" * 3_000_000 + "end")
    assert call("read_file", path="a", offset=2, column=3_000_001).content == "end"
    assert "ends at column 3." in call("read_file", path="a", column=9).content
    assert "ends at column 3000003." in call("read_file", path="a", offset=2, column=10**9).content


def test_a_pdf_is_read_by_page(call, root):
    (root / "a").write_bytes(make_pdf("one", "", "three"))
    result = call("read_file", path="a")
    assert result.content.startswith("[Page 1 of 3]\none\n\n[Page 2 of 3]\n[This page has no text")
    assert result.metadata["pages"] == 3
    assert call("read_file", path="a", offset=3).content == "[Page 3 of 3]\nthree"
    assert call("read_file", path="a", limit=1).content.endswith("Read on with offset=2.]")
    assert "ends at page 3" in call("read_file", path="a", offset=4).content


def test_the_parts_of_a_pdf_fit_and_lose_nothing(files, root):
    counts = [3, 5, 150, 1, 40, 40, 150]
    pages = ["\n".join(f"p{page}line{n}" for n in range(c)) for page, c in enumerate(counts)]
    (root / "a").write_bytes(make_pdf(*pages))
    parts = all_parts(files(max_output=700), path="a")
    assert re.sub(r"\[Page.*\]", "", "".join(parts)).split() == "\n".join(pages).split()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (make_encrypted_pdf(), "encrypted"),
        (b"%PDF-1.4 and no more", "damaged"),
        (make_pdf("-----BEGIN PRIVATE KEY-----\nhunter2"), "read_secrets"),
    ],
    ids=["encrypted", "damaged", "secret"],
)
def test_a_pdf_that_cannot_be_read_says_why(call, root, data, words):
    (root / "a").write_bytes(data)
    result = call("read_file", path="a")
    assert (result.error, words in result.content) == ("failed", True)


@pytest.mark.parametrize(
    ("before", "old", "new", "after", "count"),
    [
        (b"a b a\na", "a", "aa", b"aa b aa\naa", 3),
        (b"aaaaa", "aa", "b", b"bba", 2),
        (b"a\r\nb\r\n-a\nb\n\x81", "a\nb", "c\nd", b"c\r\nd\r\n-c\nd\n\x81", 2),
        (b"\xff\xfea\0.\0a\0", "a", "\\1", b"\xff\xfe\\\x001\0.\0\\\x001\0", 2),
    ],
)
def test_replace_all(call, root, before, old, new, after, count):
    (root / "a").write_bytes(before)
    assert "replace_all" in call("edit_file", path="a", old=old, new=new).content
    result = call("edit_file", path="a", old=old, new=new, replace_all=True)
    assert result.content == f"Edited a in {count} places, the first at line 1."
    assert (root / "a").read_bytes() == after


def test_replace_all_needs_a_match_and_a_result_of_bounded_size(call, root):
    (root / "a").write_text("a" * 20_000)
    assert "not found" in call("edit_file", path="a", old="b", new="", replace_all=True).content
    assert (
        "100 MB" in call("edit_file", path="a", old="a", new="b" * 9999, replace_all=True).content
    )

import sys

import pytest

from pdfs import huge_page, make_encrypted_pdf, make_pdf
from toolcrib import ToolError, read_pdf, run_sync


def read(data, **options):
    return run_sync(read_pdf(data, **options))


def test_text_comes_by_page_with_markers():
    pdf = read(make_pdf("Café\nwell-\nknown", "", "Last"))
    assert (pdf.page_count, pdf.stopped_at) == (3, None)
    assert str(pdf) == (
        "[Page 1 of 3]\nCafé\nwell-\nknown\n\n"
        "[Page 2 of 3]\n"
        "[This page has no text layer. It is blank, or a picture such as a scan.]\n\n"
        "[Page 3 of 3]\nLast"
    )


def test_what_was_typed_into_a_form_is_read():
    field = b"<< /Subtype /Widget /FT /Tx /T (town) /V (Oban) /Rect [60 1970 200 1990] /F 4 >>"
    assert read(make_pdf("Town:", annotation=field)).pages[1].split() == ["Town:", "Oban"]


def test_a_long_pdf_is_read_whole_or_in_part():
    data = make_pdf(*(f"text {number:04}" for number in range(1, 1001)))
    assert read(data).pages == {number: f"text {number:04}" for number in range(1, 1001)}
    part = read(data, first_page=500, max_characters=20)
    assert list(part.pages) == [500, 501, 502]
    assert str(part).endswith("[Stopped after page 502 of 1000, at the limit of 20 characters.]")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (make_encrypted_pdf(), {}, "encrypted"),
        (make_pdf("a")[:60], {}, "damaged"),
        (b"", {}, "damaged"),
        (make_pdf("a"), {"first_page": 2}, "ends at page 1"),
        (make_pdf("a"), {"timeout": 1e-9}, "time limit"),
    ],
    ids=["encrypted", "cut", "empty", "past the end", "late"],
)
def test_an_error_names_the_cause(data, options, message):
    with pytest.raises(ToolError, match=message):
        read(data, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_a_page_that_needs_too_much_memory_does_not_lose_the_others():
    data = make_pdf("before", huge_page(), "after")
    pdf = read(data, timeout=100)
    assert pdf.pages == {1: "before"}
    assert "memory limit" in pdf.stopped_at
    assert read(data, first_page=3).pages == {3: "after"}


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(ToolError, match=r"toolcrib-files\[pdf\]"):
        read(make_pdf("a"))


@pytest.mark.parametrize(
    ("commands", "text"),
    [
        (b"(is 2) Tj /F 7 Tf 4 Ts (31) Tj /F 10 Tf 0 Ts ( - 1) Tj", "is 2^31 - 1"),
        (b"(10) Tj /F 7 Tf 4 Ts (-3) Tj", "10^-3"),
        (b"(2) Tj /F 7 Tf 4 Ts (n+1) Tj", "2^(n+1)"),
        (b"(2) Tj .7 0 0 .7 25.6 104 Tm (31) Tj", "2^31"),
        (b"(2) Tj /F 7 Tf 4 Ts (3) Tj /F 10 Tf 0 Ts (5) Tj", "2^(3)5"),
        (b"(1) Tj /F 7 Tf 4 Ts (st) Tj", "1 st"),
        (b"(2) Tj /F 7 Tf (31) Tj", "231"),
        (b"(2) Tj /F 7 Tf 40 4 Td (31) Tj", "2 31"),
    ],
)
def test_a_superscript_does_not_change_a_number(commands, text):
    page = read(make_pdf(b"BT /F 10 Tf 20 100 Td %s ET" % commands)).pages[1]
    assert page.split() == text.split()

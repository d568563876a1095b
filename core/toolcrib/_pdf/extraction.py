"""Extracting text with PDFium. It runs in a child process, since a PDF can hang or crash it."""

import contextlib
from typing import Any

from toolcrib._errors import ToolError
from toolcrib._pdf.superscripts import mark_superscripts

_NO_TEXT = "[This page has no text layer. It is blank, or a picture such as a scan.]"
_DAMAGED_PAGE = "[This page is damaged, and cannot be read.]"
_HYPHEN_AT_LINE_END = "\x02"  # PDFium puts this in place of the hyphen and the line break


def extract_pages(data: bytes, numbers: range, max_characters: int) -> tuple[dict[int, str], int]:
    """Return the text of these pages until there are `max_characters`, and the PDF's page count."""
    with contextlib.closing(_open(data)) as document:
        document.init_forms()
        pages = {}
        for number in numbers:
            if number > len(document) or max_characters <= 0:
                break
            pages[number] = _text_of_page(document, number)
            max_characters -= len(pages[number])
        return pages, len(document)


def _open(data: bytes) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise ToolError(
                "The PDF is encrypted, and cannot be read without its password. "
                "Ask for a copy that has no password."
            ) from None
        raise ToolError(
            "The PDF is damaged or incomplete, or is not really a PDF. Look for another copy."
        ) from None


def _text_of_page(document: Any, number: int) -> str:
    import pypdfium2

    try:
        if document.formenv:  # the values of a form's fields become text only when it is flattened
            with contextlib.closing(document[number - 1]) as page:
                pypdfium2.raw.FPDFPage_Flatten(page, pypdfium2.raw.FLAT_NORMALDISPLAY)
        with contextlib.closing(document[number - 1]) as page:
            text_page = page.get_textpage()
            text = mark_superscripts(text_page.get_text_bounded(errors="replace"), text_page)
    except pypdfium2.PdfiumError:
        return _DAMAGED_PAGE
    text = text.replace(_HYPHEN_AT_LINE_END, "-\n").replace("\r\n", "\n")
    return text.strip() or _NO_TEXT

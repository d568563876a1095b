"""Small PDFs for tests, built without a library."""

import zlib

_FORM = b"/AcroForm << /Fields [] /DA (/F 10 Tf) /DR << /Font << /F 3 0 R >> >> >>"


def make_pdf(*pages: str | bytes, trailer: bytes = b"", annotation: bytes = b"") -> bytes:
    """Return a PDF. A page is its text, or its drawing commands as bytes."""
    kids = b" ".join(b"%d 0 R" % (4 + 2 * index) for index in range(len(pages)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R %s >>" % (_FORM if annotation else b""),
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(pages)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        stream = zlib.compress(page if isinstance(page, bytes) else _commands(page), 1)
        objects.append(
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 2000 2000] /Contents %d 0 R "
            b"/Resources << /Font << /F 3 0 R >> >> /Annots [%s] >>"
            % (len(objects) + 2, annotation)
        )
        objects.append(
            b"<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream" % (len(stream), stream)
        )
    body = bytearray(b"%PDF-1.4\n")
    table = b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    end = b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(body) + table + end % (len(objects) + 1, trailer, len(body))


def make_encrypted_pdf() -> bytes:
    """Return a PDF that the empty password does not open."""
    key = b"<" + b"ab" * 32 + b">"
    encryption = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O %s /U %s >>" % (key, key)
    return make_pdf("secret", trailer=encryption + b" /ID [<00> <00>]")


def huge_page() -> bytes:
    """Return the commands of a page that needs gigabytes to read."""
    return b"BT /F 10 Tf " + b"(a)Tj " * 5_000_000 + b"ET"


def _commands(text: str) -> bytes:
    lines = b" ".join(b"(%s) Tj T*" % line.encode("cp1252") for line in text.splitlines())
    return b"BT /F 10 Tf 12 TL 20 1980 Td %s ET" % lines

"""Runs two commands in a terminal, and draws what they print as terminal.svg.

It needs POSIX and the embedded model: `uv run --group local python docs/picture.py`.
"""

import html
import os
import pty
import re
import shlex
import tempfile
from pathlib import Path

COLUMNS = 92
COMMANDS = [
    "toolcrib list --allow calculator,counter,files",
    'toolcrib run --model local --allow calculator "What is 48213 times 917?"',
]
STYLES = {
    "1": 'font-weight="bold"',
    "2": 'opacity="0.6"',
    **{
        str(31 + n): f'fill="#{colour}"'
        for n, colour in enumerate(["ff7b72", "7ee787", "e3b341", "79c0ff", "d2a8ff", "56d4dd"])
    },
}


def printed(command: str) -> list[str]:
    child, terminal = pty.fork()
    if not child:
        os.execvpe("toolcrib", shlex.split(command), os.environ | {"COLUMNS": str(COLUMNS)})
    output = b""
    try:
        while chunk := os.read(terminal, 4096):
            output += chunk
    except OSError:  # this is how Linux says that the other end has closed
        pass
    if os.waitpid(child, 0)[1]:
        raise SystemExit(output.decode())
    return [f"\x1b[32m$ \x1b[0m\x1b[1m{command}\x1b[0m", *output.decode().splitlines(), ""]


def drawn(line: str) -> str:
    spans, codes = [], list[str]()
    for code, text in re.findall(r"\x1b\[(\d+)m|([^\x1b]+)", line):
        codes = [] if code == "0" else [*codes, code] if code else codes
        if text:
            style = "".join(f" {STYLES[c]}" for c in codes if c in STYLES)
            spans.append(f"<tspan{style}>{html.escape(text)}</tspan>")
    return "".join(spans)


def main() -> None:
    picture = Path(__file__).resolve().with_name("terminal.svg")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        lines = [line for command in COMMANDS for line in printed(command)][:-1]
    size = f'width="{COLUMNS * 8.45 + 32:.0f}" height="{len(lines) * 19 + 28}"'
    rows = [
        f'<text x="16" y="{28 + 19 * n}" xml:space="preserve">{drawn(line)}</text>'
        for n, line in enumerate(lines)
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#e6edf3" font-size="14" '
        f'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace">\n'
        f'<rect {size} rx="8" fill="#0d1117"/>'
    )
    picture.write_text("\n".join([head, *rows, "</svg>\n"]), "utf-8")


if __name__ == "__main__":
    main()

"""Builds the site in website/build/html. `uv run nox -s docs` runs this script.

The pages stay where GitHub shows them. They are copied to website/build/pages under the same paths,
so the same relative links work in both places.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mermaidx

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CONFIG = HERE / "zensical.toml"
PAGES = HERE / "build/pages"
HTML = HERE / "build/html"

MANUAL = ("README.md", "CONTRIBUTING.md", "docs/**/*.md", "plugins/*/README.md")
IMAGES = ("docs/**/*.svg", "docs/**/*.png")


def main() -> None:
    shutil.rmtree(HERE / "build", ignore_errors=True)
    copy_pages()
    check_menu()
    add_example_pages()
    for page in PAGES.rglob("*.md"):
        draw_diagrams(page)
    link_api_index()
    run_zensical()
    check_reference()
    check_nothing_is_loaded_from_other_hosts()
    print(f"The site is in {HTML}")


def write(name: str | Path, content: bytes) -> None:
    path = PAGES / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def copy_pages() -> None:
    for pattern in (*MANUAL, *IMAGES):
        for path in ROOT.glob(pattern):
            write(path.relative_to(ROOT), path.read_bytes())
    shutil.copy(HERE / "style.css", PAGES)


def check_menu() -> None:
    """Fail unless the menu lists exactly the pages that exist."""
    listed = set(pages_in(tomllib.loads(CONFIG.read_text("utf-8"))["project"]["nav"]))
    existing = {path.relative_to(PAGES).as_posix() for path in PAGES.rglob("*.md")}
    if missing := sorted(existing - listed):
        sys.exit(f"Add these pages to `nav` in {CONFIG}: {', '.join(missing)}")
    if unknown := sorted(listed - existing):
        sys.exit(f"`nav` in {CONFIG} lists pages that do not exist: {', '.join(unknown)}")


def pages_in(menu: list[dict[str, Any]]) -> Iterator[str]:
    for entry in menu:
        for target in entry.values():
            yield from [target] if isinstance(target, str) else pages_in(target)


def add_example_pages() -> None:
    """Show each example as a page, and link to that. A browser may download a .py file instead."""
    for page in PAGES.rglob("*.md"):
        text = re.sub(r"(\]\([\w./]*examples/\w+)\.py\)", r"\1.md)", page.read_text("utf-8"))
        page.write_text(text, "utf-8")
    for example in ROOT.glob("docs/examples/*.py"):
        name = example.relative_to(ROOT)
        text = f"# {name.as_posix()}\n\n````python\n{example.read_text('utf-8')}````\n"
        write(name.with_suffix(".md"), text.encode())


def draw_diagrams(page: Path) -> None:
    """Replace each Mermaid block with an image. The theme would load Mermaid from a CDN."""

    def draw(block: re.Match[str]) -> str:
        image = page.with_name(f"{page.stem}-diagram-{block.start()}.svg")
        image.write_text(mermaidx.render(block[1]).svg(), "utf-8")
        return f"![Diagram]({image.name})"

    text = re.sub(r"(?ms)^```mermaid\n(.*?)^```", draw, page.read_text("utf-8"))
    page.write_text(text, "utf-8")


def link_api_index() -> None:
    """Link each name in the tables of docs/api.md to its entry in the reference."""
    index = PAGES / "docs/api.md"
    lines = index.read_text("utf-8").splitlines(keepends=True)
    index.write_text("".join(map(linked_row, lines)), "utf-8")


def linked_row(line: str) -> str:
    """Add the links to a row, which is `| names | purpose |` or `| module | names |`."""
    if not line.startswith("| "):
        return line
    cells = line.split("|")
    if match := re.match(r" \[`(toolcrib[\w.]*)`\]", cells[1]):
        module, column = match[1], 2
    else:
        module, column = "toolcrib", 1
    cells[column] = re.sub(r"`(\w+)`", rf"[`\1`][{module}.\1]", cells[column])
    return "|".join(cells)


def run_zensical() -> None:
    """Build the HTML. In strict mode, a broken link or anchor fails the build."""
    command = [sys.executable, "-m", "zensical", "build", "--strict", "--clean", "-f", str(CONFIG)]
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(1)


def check_reference() -> None:
    """Fail if a public name, or a public member of a class, has no entry in the reference."""
    surface = (ROOT / "tests/end_to_end/api.txt").read_text("utf-8")
    names = re.findall(r"(?m)^toolcrib\w*\.[\w.]+", surface)
    public = {name for name in names if not name.endswith("__")}  # operators have no own entry
    html = "".join(page.read_text("utf-8") for page in HTML.glob("docs/api/*/index.html"))
    if missing := sorted(public - set(re.findall(r' id="([\w.]+)"', html))):
        sys.exit(f"These names have no entry in docs/api/: {', '.join(missing)}")


def check_nothing_is_loaded_from_other_hosts() -> None:
    for page in HTML.rglob("*.html"):
        html = page.read_text("utf-8")
        if match := re.search(r'<(?:img|link|script)\b[^>]*="((?:https?:)?//[^"]*)', html):
            sys.exit(f"{page} loads {match[1]}. The site must load nothing from other hosts.")


if __name__ == "__main__":
    main()

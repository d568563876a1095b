"""The manual's Python runs, and prints what its `# >` comments say."""

import re
import runpy
from pathlib import Path

import pytest

from toolcrib import ToolCall
from toolcrib_agent.testing import ScriptedModel

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("plugins/*/README.md")),
]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def code_of(page):
    if page.name in (
        "tutorial.md",
        "releasing.md",
    ):  # test_followed_pages.py follows them
        return ""
    return "\n".join(BLOCK.findall(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "page", list(filter(code_of, PAGES)), ids=lambda page: str(page.relative_to(ROOT))
)
def test_the_code_of_a_page(page, python):
    Path("page.py").write_text(code_of(page), encoding="utf-8")
    process = python("page.py")
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines() == re.findall(r"# > (.*)", code_of(page))


def github_anchors(page):
    prose = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_heading_is_repeated(page):
    """GitHub and the site would give the second one different anchors: `-1` and `_1`."""
    anchors = github_anchors(page)
    assert sorted(anchors) == sorted(set(anchors))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)", page.read_text(encoding="utf-8")):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.is_file(), target
        assert not anchor or anchor in github_anchors(linked), target


def test_the_chart_shows_the_table():
    chart = runpy.run_path(ROOT / "docs/chart.py")["chart"]
    page = ROOT / "docs/performance.md"
    assert chart(page.read_text("utf-8")) == page.with_suffix(".svg").read_text("utf-8")


def test_the_assistant_example(capsys):
    calls = [
        ToolCall("calculate", {"a": 12, "op": "*", "b": 7}),
        ToolCall("get_weather", {"city": "Tokyo"}),
    ]
    run = runpy.run_path(ROOT / "docs/examples/assistant.py")["ask"](
        ScriptedModel([calls, "84, sunny"])
    )
    assert [r.content for r in run.results] == [
        "Result: 84.0",
        "The weather in Tokyo is sunny and 22C.",
    ]
    assert "-> calling get_weather({'city': 'Tokyo'})" in capsys.readouterr().out


def test_the_definitions_example(python):
    lines = python(str(ROOT / "docs/examples/definitions.py")).stdout.splitlines()
    assert lines == [
        "Sunny in Oban for 2 days",
        "ada has 1 notes",
        "3",
        "a.txt:0",
        "SELECT 1",
        "SELECT 1",
    ]

"""The views of an HTML page."""

import html
import runpy
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st

PROSE = "".join(
    f"<p>On day {day} the tide turned late, and the harbour master noted that the boats had to "
    f"wait outside the bar until the water was deep enough for crossing number {day}.</p>"
    for day in range(8)
)
MENU = '<nav><ul><li><a href="/">Home</a><li><a href="/shop">Our shop</a></ul></nav>'


def article(content="", prose=PROSE):
    return (
        f"<title>Tides | Harbour</title>{MENU}<article><h1>Tides</h1>{prose}{content}</article>"
        "<footer>All rights reserved</footer>"
    )


@pytest.fixture
def get(client, serve):
    """Serve markup, and return the result of requesting it."""

    def get(markup, status=200, settings=None, **arguments):
        headers = {"Content-Type": "text/html; charset=utf-8"}
        get.site = serve(lambda _: (status, headers, markup.encode()))
        return client(**settings or {})(f"{get.site}/docs/tides", **arguments)

    return get


@pytest.fixture
def echo(fetch, serve):
    """Like `get`, with one server for any number of pages."""
    url = serve(lambda request: (200, {"Content-Type": "text/html"}, request.body))
    return lambda markup: fetch(url, "POST", body=markup)


def test_the_three_views(get):
    markup = article('<p>See <a href="../oban">the tables</a>, or run <code>tide -v</code>.</p>')
    main = get(markup)
    assert main.content.startswith(
        'Status: 200\nExtract: main content only. Whole page: view="page"\n\n# Tides\n\nOn day 0'
    )
    assert main.content.endswith(f"See [the tables]({get.site}/oban), or run `tide -v`.")
    assert "Our shop" not in main.content
    page = get(markup, view="page")
    assert page.content == f"Status: 200\n\n{page.value['body']}"
    raw = get(markup, view="raw")
    assert raw.content == f"Status: 200\n\n{markup}"
    for result in (main, page, raw):
        assert "- [Our shop](" in result.value["body"]
        assert result.value["body"].endswith("All rights reserved")
        assert result.value.keys() == {"status", "url", "truncated", "headers", "body"}


def test_an_unknown_view(get):
    assert get("", view="all").error == "invalid_arguments"


INTRODUCTION = PROSE[: PROSE.index("<p>On day 2")]
LINKS = "".join(f'<li><a href="/{n}">The chapter about harbour number {n}</a>' for n in range(60))
TEASERS = "".join(
    f'<article><h2><a href="/{n}">Post {n}</a></h2>{paragraph}</p></article>'
    for n, paragraph in enumerate(PROSE.split("</p>")[:-1])
)
FORM = "<form><label>Boat<input name=a></label><label>Draught<input name=b></label></form>"


@pytest.mark.parametrize(
    ("markup", "options"),
    [
        pytest.param(f"{MENU}<h1>Index</h1><ul>{LINKS}</ul>", {}, id="index"),
        pytest.param(f"{MENU}<div>{INTRODUCTION}</div><div><ul>{LINKS}</ul></div>", {}, id="intro"),
        pytest.param(f"{MENU}<main>{TEASERS}</main>", {}, id="listing"),
        pytest.param(f"{MENU}<main>{INTRODUCTION}{FORM}</main>", {}, id="form"),
        pytest.param(article(), {"status": 404}, id="error"),
        pytest.param(article(), {"status": 206}, id="part"),
        pytest.param(article(), {"method": "POST"}, id="unsafe to repeat"),
    ],
)
def test_a_page_without_main_content_is_given_whole(get, markup, options):
    result = get(markup, **options)
    assert result.content == f"Status: {options.get('status', 200)}\n\n{result.value['body']}"
    assert "Our shop" in result.content


CHINESE = "".join(
    f"<p>第{n}天的高潮比前一天晚五十分钟。{'船只应当提前查看潮汐表。' * 6}</p>" for n in range(5)
)
PARAGRAPHS = [f"{paragraph}</p>" for paragraph in PROSE.split("</p>")[:-1]]
INTERRUPTED = (
    f'{"".join(PARAGRAPHS[:3])}<div class=ad><a href="/ad">Advertise here</a></div>'
    f'{"".join(PARAGRAPHS[3:6])}<ul><li><a href="/old">An earlier story</a></ul>{PARAGRAPHS[6]}'
)


@pytest.mark.parametrize(
    ("head", "text"),
    [("<meta property=og:type content=article>", INTRODUCTION), ("", CHINESE), ("", INTERRUPTED)],
    ids=["short", "Chinese", "interrupted by links"],
)
def test_an_article_among_links_is_not_taken_for_an_index(get, head, text):
    content = get(f"{head}<div id=story>{text}</div><div id=more><ul>{LINKS}</ul></div>").content
    assert "Extract:" in content
    assert "harbour number" not in content


def test_an_extract_keeps_what_a_manual_answers_with(get):
    downloads = "".join(f'<li><a href="/{n}.zip">Version {n}</a>' for n in range(6))
    manual = article(
        f"""<h2>Install<a href="#install">¶</a></h2><div class="widget"><pre>pip  install tide</pre>
        </div><aside><p>Never run it as root.</aside><div class="related"><ul>{downloads}</ul></div>
        <h2>Limits</h2><div class="sidebar"><table><tr><th>Name<th>Most<tr><td>depth<td>12</table>
        </div><dl><dt>--dry</dt><dd>Off.</dd></dl>"""
    )
    content = get(manual).content
    assert "Extract:" in content
    for answer in (
        "## Install\n\n```\npip  install tide\n```",
        "Never run it as root.",
        f"- [Version 5]({get.site}/5.zip)",
        "## Limits\n\n| Name | Most |\n| --- | --- |\n| depth | 12 |",
        "--dry\nOff.",
    ):
        assert answer in content


def test_an_extract_keeps_later_sections_and_deep_text(get):
    sections = f"<div class=s><h2>Log</h2>{PROSE}</div><div class=s><h2>Fee</h2><p>12 pounds</div>"
    assert get(MENU + sections).content.endswith("## Fee\n\n12 pounds")
    deep = "<div>" * 400 + "<p>The fee is <del>12</del> 9 pounds.</p>"
    assert get(article(deep)).content.endswith("The fee is ~~12~~ 9 pounds.")


def test_one_page_does_not_change_the_next(fetch, serve):
    url = serve(lambda _: (200, {"Content-Type": "text/html"}, article().encode()))
    assert len({fetch(url).content for _ in range(5)}) == 1


VALUES = {
    "2<sup>n+1</sup> 10<sup>3</sup> 2<sup>3</sup><i>x</i>": "2^(n+1) 10^3 2^(3)x",
    "2<sup>2<sup>2</sup></sup> 10<sup>-3</sup>": "2^(2^2) 10^(-3)",
    "101<sub>2</sub> a<sub>i+1</sub> x<sub>i</sub><sup>2</sup>": "101_2 a_(i+1) x_i^2",
    "12<sup>[3]</sup> 5<span style='vertical-align: super'>2</span>": "12^[3] 5^2",
    "500<sup><a href=#f>3</a></sup> 6<a href=#f><sup>*</sup></a>": "500[note 3] 6[note *]",
    "7<sup><a href=#a>1</a>,<a href=#b>2</a></sup>": "7[note 1,2]",
    "8<sup><a href=#a>[4]</a></sup> 9<sup><a href=#fn-b>b</a></sup>": "8[4] 9[note b]",
    "500<a href=#x role=doc-noteref>3</a> in <a href=#year>2020</a>": "500[note 3] in 2020",
    "2<sup><a href=#n>n</a></sup> <a href=#k>10<sup>3</sup></a>": "2^n 10^3",
    "2<sup>8<a href=#f><sup>1</sup></a></sup>": "2^(8[note 1])",
    "<s>5</s> <span style='text-decoration: line-through'>6</span> 7": "~~5~~ ~~6~~ 7",
    "<s><p>old<p>older</s>": "~~old~~\n\n~~older~~",
    "rate <button>1</button><button>2</button>": "rate 1 2",
    "<input type=checkbox checked>paid <input type=checkbox>sent": "[x] paid [ ] sent",
    "he said <q>no</q> <ruby>漢<rp>(<rt>kan<rp>)</ruby>": "he said “no” 漢(kan)",
    "is <math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>": "is (1/(x^2))",
    "<ol start=-1><li>a<li>b<li value=9>c</ol>": "-1. a\n0. b\n9. c",
    "<ol reversed><li>d<li>e</ol>": "2. d\n1. e",
    "<ol type=I start=4><li>f<ol type=a><li>g</ol></ol>": "IV. f\n  a. g",
    "<pre>```\n  x<br><br>y</pre>": "````\n```\n  x\n\ny\n````",
}
TABLES = {
    "<tr><th rowspan=2>Port<th colspan=2>Tide<tr><th>High<th>Low<tr><td>Oban<td>4<td>1": [
        "Port | Tide | Tide",
        "Port | High | Low",
        "Oban | 4 | 1",
    ],
    "<tr><td>a<td rowspan=0>b<td>c<tr><td>d<td>e<tbody><tr><td>f<td>g<td>h": [
        "d | b | e",
        "f | g | h",
    ],
    "<tr><td>x|y<td>1<br>2<td><table><tr><td>i<td>j<tr><td>k<td>l</table><td>z": [
        r"x\|y | 1<br>2 | [[i; j], [k; l]] | z"
    ],
    "<tfoot><tr><td>Sum<td>3</tfoot><tr><td><div>m<td>1<tr><td>n<td>2": [
        "m | 1",
        "n | 2",
        "Sum | 3",
    ],
    "<tr><td colspan=900>North<tr><td>o<td style='text-decoration:line-through'>8": ["o | ~~8~~"],
}


@pytest.mark.parametrize("view", ["main", "page"])
def test_markup_never_changes_a_value(get, view):
    parts = [f"<section>{markup}</section>" for markup in VALUES]
    parts += [f"<table>{markup}</table>" for markup in TABLES]
    content = get(article("".join(parts)), view=view).content
    assert ("Extract:" in content) == (view == "main")
    for text in VALUES.values():
        assert f"\n{text}\n" in content
    lines = [line.strip("| ") for line in content.splitlines() if "---" not in line]
    for rows in TABLES.values():
        assert "\n{}\n".format("\n".join(rows)) in "\n".join([*lines, ""])


def test_a_hidden_sort_key_does_not_join_its_value(get):
    result = get(article("<p>Depth <span style='display:none'>0042</span>43</p>"))
    assert result.content.endswith("Depth 43")
    assert "Depth (hidden: 0042)43" in result.value["body"]


@pytest.mark.parametrize("view", ["main", "page"])
def test_icons_that_stand_for_values_and_the_text_of_drawings(get, view):
    markup = """<table aria-label=Plans><tr><th>Feature<th>Free<th>Pro
        <tr><td>API<td><svg aria-label=No><title>No</title></svg><td><span aria-label=Yes></span>
        <tr><td>SSO<td aria-label=No><td><p><i aria-label=Yes><svg><title>Yes</title></svg></i>beta
        <tr><td>Seats<td><i title=One></i><td aria-label=Many>9<svg aria-hidden=true><title>Up
        </title></svg></table><ul><li><svg><title>Not included</title></svg>Support by phone</ul>
        <figure><svg><title>Syntax</title><style>a {}</style><defs><text>Unused</text></defs>
        <g><text>DROP</text><text><tspan x=0>table</tspan><tspan x=0>name</tspan></text></g>
        <foreignObject><p>End</p></foreignObject></svg></figure>"""
    content = get(article(markup), view=view).content
    assert ("Extract:" in content) == (view == "main")
    for text in (
        "| API | No | Yes",
        "| SSO | No | Yes beta",
        "| Seats | One | 9",
        "- Not included Support by phone",
        "[Drawing: Syntax; DROP; table name; End]",
    ):
        assert text in content
    assert "Up" not in content
    assert "Plans" not in content


def test_other_icons_stay_out_of_an_extract(get):
    icon = "<svg aria-label=Icon></svg>"
    markup = f"""<p>Moor {icon} here. <a href=/share aria-label=Icon></a></p><table><tr><th>Port
        <tr><td>Oban<button>{icon}</button><tr><td><a href=/mull>Mull{icon}</a></table>
        <pre>tide<button aria-label=Copy></button></pre>"""
    result = get(f"<table role=presentation><tr><td>{article(markup)}</table>")
    assert "Moor here." in result.content
    assert "Icon" not in result.content
    assert f"Moor Icon here. [Icon]({get.site}/share)" in result.value["body"]
    assert "Copy" not in result.value["body"]


def test_an_extract_has_a_repeated_drawing_once(get):
    result = get(article("<div class=d><svg><text>DROP</text></svg></div>" * 3))
    assert (result.content.count("DROP"), result.value["body"].count("DROP")) == (1, 3)


def test_an_extract_keeps_warnings_and_notes_in_a_text_without_code(get):
    notes = {
        "<aside class=warning><p>{}</p></aside>": "This deletes all of your data.",
        "<div class='box box-note'><div class=text>{}</div></div>": "Bring cash.",
        "<div class=x role=note>{}</div>": "No dogs.",
        "<aside><p>{}</p></aside>": "An Sonntagen und bei Sturm bleibt der Hafen geschlossen.",
    }
    others = """<aside>Advertisement</aside><aside><h3>Our other stories of the week</h3>
        <a href=/a>The harbour in winter</a></aside><aside><form>Get our newsletter in your inbox
        on every morning of the week<input></form></aside>"""
    inside = "".join(markup.format(text) for markup, text in notes.items())
    content = get(article(inside + others) + "<aside class=note>We use cookies.</aside>").content
    assert [text for text in notes.values() if text not in content] == []
    for noise in ("Advertisement", "other stories", "newsletter", "cookies"):
        assert noise not in content


def test_an_extract_keeps_the_summary_under_the_headline_of_a_manual(get):
    header = "<h1>tide(1)</h1><h2>NAME</h2><div class=body><p>tide - Show tides</p></div>"
    text = f"<div id=content><pre>tide</pre>{PROSE}</div>"
    content = get(f"<html><body><div id=header>{header}</div>{text}").content
    assert "Extract:" in content
    assert "# tide(1)\n\n## NAME\n\ntide - Show tides\n\n```" in content


@pytest.mark.parametrize("attribute", ["accesskey=n", "rel=next"])
def test_an_extract_leaves_out_a_table_that_turns_pages(get, attribute):
    link = f"<a href=/2 {attribute}>Next</a>"
    pager = f"<table><tr><th>Part one of the manual<td>{link}</table>"
    data = f"<table>{'<tr><td>Oban<td>4' * 4}<tr><td>{link}</table>"
    result = get(f"{pager}<div id=text>{PROSE}<pre>tide</pre>{data}</div>{pager}")
    assert "Part one" not in result.content
    assert "| Oban | 4 |" in result.content
    assert "Part one" in result.value["body"]


TAGS = "a b blockquote br caption code del div h2 li ol p pre sup table tbody td th tr ul"


@hypothesis.given(
    st.lists(st.tuples(st.sampled_from(["<{}>", "</{}>"]), st.sampled_from(TAGS.split())))
)
@hypothesis.settings(max_examples=60, suppress_health_check=list(hypothesis.HealthCheck))
def test_no_nesting_of_tags_loses_a_word(echo, tags):
    markup = "".join(f"{form.format(tag)} w{n}w " for n, (form, tag) in enumerate(tags))
    body = echo(markup).value["body"]
    assert [n for n in range(len(tags)) if f"w{n}w" not in body] == []


def test_a_table_that_only_lays_out_the_page(get):
    markup = f"<table><tr><td>{MENU}<td><h1>Tides</h1>{PROSE}<pre>a\n b</pre></table>"
    body = get(markup).value["body"]
    assert "\n# Tides\n\nOn day 0" in body
    assert body.endswith("```\na\n b\n```")


@pytest.mark.parametrize("view", ["main", "page", "raw"])
def test_secrets_are_hidden_in_every_view(get, view):
    secret = "s3cr&t/k3y"
    echoes = f"<p>{secret}, {html.escape(secret)}, &#115;3cr&#38;t&#x2F;k3y</p>"
    settings = {"secret_headers": {"127.0.0.1": {"X-Key": secret}}}
    result = get(article(echoes), settings=settings, view=view)
    assert "***, ***, ***" in result.content
    assert "k3y" not in result.content + repr(result.value)


@pytest.mark.parametrize("unit", ["<a ", "<div>"])
def test_megabytes_of_unclosed_tags(get, unit):
    start = "<p>2<sup>n+1</sup> 5<sup><a href=#f>3</a></sup><svg><text>1</text><text>2</text></svg>"
    result = get(start + unit * (4_900_000 // len(unit)) + "<p>end")
    assert "Note: the page is too complex" in result.content
    assert result.value["body"] == "2^(n+1) 5[note 3]\n1\n2\nend"


def test_a_page_that_needs_too_much_memory_still_gives_its_text(get):
    cells = "<td colspan=1000 rowspan=0>wide" * 300
    result = get(f"<table><tr>{cells}" + "<tr>" * 300)
    assert "Note: the page is too complex" in result.content
    assert result.value["body"].count("wide") == 300


def test_the_whole_page_survives_an_extraction_that_reaches_a_limit(get):
    # Only an extract puts backticks around each line of code, and here each run is very long.
    result = get(article(f"<code>{'`' * 500_000}{'<br>x' * 1000}</code>"))
    assert "its main content could not be extracted" in result.content
    assert f"[Our shop]({get.site}/shop)" in result.content


def test_real_articles(corpus_folder):
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "pages.py"))
    pages = benchmark["load"](corpus_folder)
    texts = [*map(benchmark["without_urls"], benchmark["fetch_all"](pages, "main"))]
    assert benchmark["score"](texts, pages).f1 >= benchmark["TARGET_F1"]

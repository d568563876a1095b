"""Reading, editing, writing and finding."""

import base64
import codecs
import concurrent.futures
import itertools
import os
import random
import re
import signal
import tracemalloc
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies

from toolcrib import Executor, Permissions, ToolCall, discover, run_sync

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SAVED = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (b"", "utf-16-le"),
    (b"", "cp1252"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_text_as_people_save_it(call, root, mark, encoding, end):
    def saved(text):
        return mark + text.replace("\n", end).encode(encoding)

    (root / "a").write_bytes(saved("Grüße\nein „Gruß“\nend"))
    assert call("read_file", path="a").content == "Grüße\nein „Gruß“\nend"
    assert call("read_file", path="a", offset=3).content == "end"
    assert call("search_files", pattern="^ein.*ß“$").content == "a:2: ein „Gruß“"
    assert call("edit_file", path="a", old="Grüße\nein", new="Grüße €\n\\1\nkein").ok
    assert (root / "a").read_bytes() == saved("Grüße €\n\\1\nkein „Gruß“\nend")


def test_under_the_c_locale(python, root):
    for number, (mark, encoding) in enumerate(SAVED):
        (root / f"ü{number}").write_bytes(mark + "Grüße".encode(encoding))
    program = r"""
        from toolcrib import *
        run = Executor(discover(["files"]), permissions=Permissions.allow_all()).call_sync
        hits = run("search_files", {"pattern": "Gr\xfc", "path": "root"}).content.splitlines()
        for path in (hit.partition(":")[0] for hit in hits):
            run("edit_file", {"path": path, "old": "\xfc", "new": "\xf6"})
            print(run("read_file", {"path": path}).content)
    """
    process = python(program, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert process.stdout.split() == ["Größe"] * len(SAVED)


def test_a_root_with_an_umlaut_under_the_c_locale(cli, tmp_path):
    (tmp_path / "büro").mkdir()
    (tmp_path / "büro/a").write_text("here")
    (tmp_path / "toolcrib.toml").write_bytes('plugins.files.roots = ["büro"]'.encode())
    process = cli(
        "call", "read_file", "path=a", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0"
    )
    assert process.stdout == "here\n"


def test_another_fallback_can_be_set(files, root):
    (root / "a").write_bytes("こんにちは".encode("shift_jis"))
    assert files(encoding="shift_jis")("read_file", path="a").content == "こんにちは"


@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@hypothesis.given(
    strategies.lists(
        strategies.lists(
            strategies.sampled_from([*b"a \r \n \r\n \xc3\xa9 \xe9 \x81".split(b" ")])
        ),
        min_size=2,
        max_size=2,
    )
)
def test_an_edit_changes_no_other_byte(call, root, sides):
    before, after = map(b"".join, sides)
    (root / "a").write_bytes(before + b"OLD" + after)
    assert call("edit_file", path="a", old="OLD", new="new!").ok
    assert (root / "a").read_bytes() == before + b"new!" + after


@pytest.mark.parametrize(
    ("data", "old", "new", "words"),
    [
        (b"x\nx\n", "x", "y", "2 times, first at lines 1 and 2"),
        (b"aaa", "aa", "b", "ambiguous"),
        (b"abc", "a.c", "b", "not found"),
        (b"caf\xe9", "caf", "\u65e5", "cp1252"),
        (b"\xff\xfea\0\0\xd8", "a", "b", "not valid utf-16-le"),
        (PNG, "PNG", "GIF", "binary"),
    ],
)
def test_a_doubtful_edit_is_refused(call, root, data, old, new, words):
    (root / "a").write_bytes(data)
    result = call("edit_file", path="a", old=old, new=new)
    assert (result.ok, words in result.content, (root / "a").read_bytes()) == (False, True, data)


def test_images_are_attached_and_other_binaries_described(call, root):
    (root / "dot").write_bytes(PNG)
    (root / "big.png").write_bytes(PNG + bytes(6_000_000))
    (root / "a.txt").write_bytes(random.Random(1).randbytes(5000))
    [image] = call("read_file", path="dot").attachments
    assert (image.data, image.media_type) == (PNG, "image/png")
    assert "too large" in call("read_file", path="big.png").content
    assert (
        "a binary file (application/octet-stream, 5,000" in call("read_file", path="a.txt").content
    )
    assert call("search_files", pattern="PNG").content.startswith("No matches")


def test_pages_fit_the_output_limit_and_join_up(files, root):
    text = "".join(f"line {number} é\n" for number in range(1, 3001))
    (root / "a").write_text(text, encoding="utf-8")
    call, pages, offset = files(max_output=2000), [], 1
    while offset:
        page, _, notice = call("read_file", path="a", offset=offset).content.partition("\n[")
        pages.append(page)
        offset = notice and int(re.search(r"of 3000\. .*offset=(\d+)", notice)[1])
    assert "".join(pages) == text
    assert call("read_file", path="a", offset=2, limit=1).content.startswith("line 2 é\n\n[")
    assert call("read_file", path="a", offset=3000, limit=1).content == "line 3000 é\n"
    assert "ends at line 3000" in call("read_file", path="a", offset=3001).content


def test_a_large_file_takes_little_memory(call, root):
    with open(root / "a", "w") as file:
        file.writelines(["x" * 10**6] * 60 + ["needle\n"] + ["y\n" * 10**5] * 50 + ["last"])
    call("read_file", path="a", limit=1)
    tracemalloc.start()
    first, last = (call("read_file", path="a", offset=n).content for n in (1, 5_000_002))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ("Line 1 is cut short" in first, last, peak < 20e6) == (True, "last", True)
    assert call("search_files", pattern="needle|last").content.split("\n") == [
        f"a:1: ...{'x' * 234}needle",
        "a:5000002: last",
    ]


def test_a_write_makes_folders_and_keeps_the_mode(call, root):
    assert call("write_file", path="a/b/run.sh", content="é\r\n").ok
    file = root / "a/b/run.sh"
    assert file.read_bytes() == "é\r\n".encode()
    (root / "plain").touch()
    assert file.stat().st_mode == (root / "plain").stat().st_mode
    file.chmod(0o750)
    call("write_file", path="a/b/run.sh", content="one")
    call("edit_file", path="a/b/run.sh", old="one", new="two")
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("two", 0o750)
    assert os.listdir(file.parent) == ["run.sh"]


def test_calls_keep_their_order_and_nothing_is_cached():
    calls = [
        ToolCall("list_files"),
        ToolCall("write_file", {"path": "a.txt", "content": "one"}),
        ToolCall("edit_file", {"path": "a.txt", "old": "one", "new": "one two"}),
        ToolCall("read_file", {"path": "a.txt"}),
        ToolCall("list_files"),
    ]
    executor = Executor(discover(["files"]), permissions=Permissions.allow_all())
    before, _, _, text, after = (r.content for r in run_sync(executor.call_many(calls)))
    assert ("a.txt" in before, text, "a.txt" in after) == (False, "one two", True)


def test_edits_at_once_are_all_kept(call, root):
    (root / "a").write_text("".join(f"<{n}>" for n in range(40)))
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: call("edit_file", path="a", old=f"<{n}>", new="."), range(40)))
    assert (root / "a").read_text() == "." * 40


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_200_kills_leave_a_whole_file_each_time(python):
    process = python(f"""
        import itertools, os, pathlib, random, time
        from toolcrib_files import Files

        texts, file, pauses = ["a" * 2**21, "b" * 2**20], pathlib.Path("f"), random.Random(1)
        file.write_text(texts[0])
        for _ in range(200):
            ready, announce = os.pipe()
            if (child := os.fork()) == 0:
                files = Files()
                os.write(announce, b".")
                for text in itertools.cycle(texts):
                    files.write_file("f", text)
            os.read(ready, 1), os.close(ready), os.close(announce)
            time.sleep(pauses.uniform(0, 0.02))
            os.kill(child, {int(signal.SIGKILL)}), os.waitpid(child, 0)
            drafts = [draft.unlink() for draft in pathlib.Path().glob("*.tmp")]
            print(texts.index(file.read_text()), len(drafts))
    """)
    states = [line.split() for line in process.stdout.splitlines()]
    assert len(states) == 200, process.stderr
    assert sum(drafts == "1" for _, drafts in states) > 20, "the kills did not land in writes"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, "a.md b.py node_modules/ src/"),
        ({"path": "src"}, "src/c.py src/deep/"),
        ({"pattern": "*.py"}, "b.py"),
        ({"pattern": "**/*.py"}, "b.py src/c.py src/deep/d.py"),
        ({"pattern": "**/**/d.py"}, "src/deep/d.py"),
        ({"pattern": "src/**"}, "src/c.py src/deep/ src/deep/d.py"),
        ({"pattern": "./*/c.*"}, "src/c.py"),
        ({"pattern": "*.{md,py}"}, "a.md b.py"),
        ({"pattern": "node_modules/**/*.py"}, "node_modules/e.py"),
    ],
)
def test_listing(call, root, arguments, expected):
    for name in ("a.md", "b.py", "src/c.py", "src/deep/d.py", "node_modules/e.py"):
        call("write_file", path=name, content="")
    assert call("list_files", **arguments).content.split() == expected.split()


def test_searching(call, root):
    for number, name in itertools.product(range(2), ("a.txt", ".venv/b.txt")):
        call("write_file", path=f"{number}/{name}", content="Tea\nf(x)\n" + "more\n" * 5000)
    assert call("search_files", pattern="(?i)tea").content == "0/a.txt:1: Tea\n1/a.txt:1: Tea"
    assert call("search_files", pattern="Tea", path="0/.venv").content == "0/.venv/b.txt:1: Tea"
    assert "backslash" in call("search_files", pattern="f(x").content
    assert call("search_files", pattern="more").content.endswith("narrower path or pattern.]")
    assert "does not exist" in call("search_files", pattern="x", path="nope").content


def test_edits_from_several_processes_are_all_kept(python, root):
    (root / "a.txt").write_text("end")
    program = """
        import sys, toolcrib_files
        files = toolcrib_files.Files(toolcrib_files.Settings(roots=["root"]))
        for _ in range(100):
            files.edit_file("a.txt", "end", sys.argv[1] + "end")
    """
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert [p.stderr for p in pool.map(lambda mark: python(program, mark), "xyz")] == [""] * 3
    assert [(root / "a.txt").read_text().count(mark) for mark in "xyz"] == [100] * 3


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a 1%\r2%\nb\n", "a", "x\ny", b"x\ny 1%\r2%\nb\n"),
        (b"a\r\nb\r\n", "a\r", "x\r", b"x\r\nb\r\n"),
        (b"\r\n" * 99 + b"a\r\n", "\na", "\nb", b"\r\n" * 99 + b"b\r\n"),
    ],
)
def test_an_edit_among_odd_line_ends(call, root, before, old, new, after):
    (root / "a").write_bytes(before)
    assert call("edit_file", path="a", old=old, new=new).ok
    assert (root / "a").read_bytes() == after


def test_a_character_across_the_first_megabytes_end(call, root):
    (root / "a").write_bytes(b"\n" * (2**20 - 1) + "ü".encode())
    assert call("read_file", path="a", offset=2**20).content == "ü"


def test_a_listed_name_can_be_opened(call, root):
    (root / "Shot at 9.41\u202fAM.txt").write_text("tea")
    assert call("read_file", path=call("list_files").content).content == "tea"


def test_what_cannot_be_searched_is_said(files, root):
    (root / "a").write_bytes(b"\0tea")
    call = files(search_timeout=1e300)
    assert "binary" in call("search_files", pattern="tea", path="a").content
    assert "not a valid regular expression" in call("search_files", pattern="(?a)(?u)x").content


def test_the_command_line_under_the_c_locale(cli):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert cli("call", "write_file", "path=a", "content=Grüße", "--yes", **env).returncode == 0
    assert Path("a").read_bytes() == "Grüße".encode()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("¿Qué año? ¡Sí!", "utf-8"),
        ("20°C ±1 µm ½", "utf-8"),
        ("\x1b[31mERROR\x1b[0m failed", "utf-8"),
        ("café", "cp1252"),
        ("5 €", "cp1252"),
        ("“Quoted” at the very start of the file", "utf-16-le"),
    ],
)
def test_text_that_encoding_detectors_misread(call, root, text, encoding):
    (root / "a").write_bytes(text.encode(encoding))
    result = call("read_file", path="a")
    assert (result.content, result.metadata["encoding"]) == (text, encoding)


def test_utf8_with_one_byte_of_the_fallback_encoding(call, root):
    (root / "a").write_bytes("Grüße, ".encode() + "café".encode("cp1252"))
    assert call("read_file", path="a").content == "Grüße, café"

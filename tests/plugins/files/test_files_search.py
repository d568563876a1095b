"""Globs, context, .gitignore and paging in searches and listings."""

import asyncio
import os
import random
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from toolcrib import Executor, Permissions, ToolContext, run_sync
from toolcrib_files import Files, Settings


def create(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def all_lines(call, name, **arguments):
    """Follow the notices to the end of a result."""
    lines, offset = [], 0
    while True:
        page = call(name, offset=offset, **arguments).content.split("\n")
        notice = re.fullmatch(r"\[There are more.* offset=(\d+),.*\]", page[-1])
        if not notice:
            return lines + page
        lines += page[:-1]
        offset = int(notice[1])


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.py", "a.py src/c.py src/deep/d.py"),
        ("*.{md,txt}", "b.md"),
        ("src/*.py", "src/c.py"),
        ("src/", "src/c.py src/deep/d.py"),
        ("{*.md,src/**/d.*}", "b.md src/deep/d.py"),
        ("", "a.py b.md src/c.py src/deep/d.py"),
    ],
)
def test_a_glob_chooses_the_files(call, root, glob, expected):
    create(root, dict.fromkeys(["a.py", "b.md", "src/c.py", "src/deep/d.py"], "tea"))
    found = call("search_files", pattern="tea", glob=glob).content
    assert found.split("\n") == [f"{name}:1: tea" for name in expected.split()]


def test_a_glob_that_finds_nothing_is_named(call):
    assert "glob *.rs" in call("search_files", pattern="tea", glob="*.rs").content
    assert "cannot exclude" in call("search_files", pattern="tea", glob="!*.md").content
    assert not call("search_files", pattern="tea", glob="../*").ok


@pytest.mark.skipif(not shutil.which("grep"), reason="needs grep")
@pytest.mark.parametrize("context", [1, 3])
def test_context_is_that_of_grep_across_pages_and_blocks(files, root, context):
    choose = random.Random(context).choices
    create(root, {name: "\n".join(choose(["tea", "x", ""], [1, 5, 1], k=200)) for name in "ab"})
    filler = "y\n" * (2**19 - 1)  # matches lie just before and just after the end of a block
    create(root, {"c": f"{filler[2:]}tea\n{filler}tea\nx\n"})
    command = ["grep", "-n", f"-C{context}", "tea", "a", "b", "c"]
    expected = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    found = all_lines(files(max_output=1000), "search_files", pattern="tea", context=context)
    assert [line.replace(" ", "") for line in found] == expected.splitlines()


def test_context_shows_nothing_of_a_denied_file(files, root):
    create(root, {"a": "pay\ntea\npay", "b": "tea"})
    call = files(Permissions(deny=["read:file:root/a"]))
    assert call("search_files", pattern="tea", context=2).content == "b:1: tea"


def test_a_program_can_still_pass_its_tool_context(root):
    create(root, {"a": "tea", "b": "tea"})
    search = Files(Settings(roots=[root])).search_files
    context = ToolContext(permissions=Permissions(deny=["read:file:root/a"]))
    assert run_sync(search("tea", ".", context)) == "b:1: tea"
    assert run_sync(search("tea", context=context)) == "b:1: tea"


def test_every_match_and_entry_can_be_reached(files, root):
    names = [f"{number:04}" for number in range(1100)]
    create(root, dict.fromkeys(names, "") | {"0000": "tea\n" * 2500})
    call = files()
    assert all_lines(call, "list_files") == names
    found = all_lines(call, "search_files", pattern="tea", path="0000")
    assert found == [f"0000:{number}: tea" for number in range(1, 2501)]
    assert "ends at line 1100" in call("list_files", offset=1100).content
    single = files(single_tool=True)
    assert all_lines(single, "file_operation", operation="list", path=".") == names


def test_each_match_in_a_long_line_is_shown_with_a_way_to_the_rest(call, root):
    line = "x" * (2**21 - 3) + "needle1" + "y" * 3_000_000 + "needle2" + "z" * 200 + "end"
    create(root, {"a": line})
    first, second = call("search_files", pattern=r"needle\d").content.split("\n")
    assert "xneedle1y" in first
    shown, column = re.fullmatch(r"a:1: \.+(\w+)\.+ \[continues at column (\d+)\]", second).groups()
    assert line.endswith(shown + call("read_file", path="a", column=int(column)).content)


def test_ignored_files_cannot_crowd_out_the_source(call, root):
    create(root, {".gitignore": "build/\n*.log", "build/a.js": "tea\n" * 2000, "src/z.js": "tea"})
    create(root, {"src/a.log": "tea"})
    assert call("search_files", pattern="tea").content.startswith("src/z.js:1: tea\nbuild/a.js:1:")
    assert call("list_files", pattern="**/*.js").content == "src/z.js\nbuild/a.js"
    assert call("list_files", path="src", pattern="**").content == "src/z.js\nsrc/a.log"
    assert call("list_files").content == ".gitignore\nbuild/\nsrc/"


RULES = r"""
    * */ ** **/ /* a a/ /a b/ /b/ a/b a/* a/** a/**/ a/**/c **/b **/b/c */b *.log ?.log [ab] [!a]
    b/*.log \#x \!x #x a/*/ /**/c [ \ / a//b
""".split()  # noqa: SIM905


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_order_agrees_with_git(call, root):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "b/a/"]
    names = ["c", "x.log", "#x", "!x", "s "]
    create(root, {folder + name: "" for folder in folders for name in names})
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}

    def git(*arguments, **options):
        command = ["git", *arguments]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, **options)

    git("init", check=True)
    rules = [*RULES, "c  ", "s\\ ", "c\r"]
    chance = random.Random(0)
    for _ in range(int(os.environ.get("GITIGNORE_ROUNDS", 40))):
        texts = {
            file: "\n".join(chance.choice(["", "", "!"]) + r for r in chance.sample(rules, k=count))
            for file, count in [(".gitignore", 3), ("a/.gitignore", 3), (".git/info/exclude", 1)]
        }
        create(root, texts)
        listed = call("list_files", pattern="**").content.split("\n")
        paths = [path.rstrip("/") for path in listed]
        answer = git("check-ignore", "-z", "--stdin", input="\0".join(paths), text=True)
        ignored = answer.stdout.split("\0")
        assert paths == sorted(paths, key=lambda path: (path in ignored, path.split("/"))), texts


def test_a_gitignore_cannot_stop_a_listing(call, root):
    create(root, {".gitignore": "[z-a]\n" + "*a" * 30 + "*[bc]", "a" * 200: ""})
    (root / "sub").mkdir()
    os.mkfifo(root / "sub/.gitignore")
    assert len(call("list_files", pattern="**").content.split("\n")) == 4


def test_hits_before_a_file_that_traps_the_pattern_are_kept(files, root):
    create(root, {"a": "a" * 100 + "!", "b": "aaa", ".gitignore": "/a*"})
    found = files(search_timeout=5)("search_files", pattern="(a+)+$").content
    assert found.startswith("b:1: aaa\n[Stopped at the time limit")
    assert "Only files that .gitignore excludes were left" in found


def test_slow_searches_do_not_hold_up_other_calls(root):
    create(root, {"a": "a" * 100 + "!"})
    executor = Executor([Files(Settings(roots=[root], search_timeout=100))], timeout=100)

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        slow = [
            asyncio.create_task(executor.call("search_files", {"pattern": "(a+)+$"}))
            for _ in range(2)
        ]
        await asyncio.sleep(0.3)
        assert (await executor.call("list_files", {})).content == "a"
        assert (await executor.call("search_files", {"pattern": "!"})).content.startswith("a:1:")
        assert all(task.cancel() for task in slow)

    asyncio.run(main())


def test_a_search_with_no_matches_says_what_it_did_not_search(call, root):
    create(root, {"a.py": "tea", "b.pdf": "%PDF-1.4 milk", ".env": "milk"})
    create(root, {f"{number}.bin": "\0\1milk" for number in range(5)})
    no_file = call("search_files", pattern="tea", glob="*.py,*.md").content
    assert "no file in . matches the glob *.py,*.md" in no_file
    assert "*.{py,md}" in no_file
    assert call("search_files", pattern="milk").content.splitlines() == [
        "No matches in .. Try a shorter pattern, or (?i) to ignore case.",
        "[Not searched: files that may hold secrets or cannot be read: .env]",
        "[Not searched: binary files: 0.bin, 1.bin, 2.bin and more]",
        "[Not searched: PDFs (read them page by page): b.pdf]",
    ]
    assert "none of the files could" in call("search_files", pattern="milk", glob="*.pdf").content


def test_a_search_with_no_matches_reveals_no_denied_file(files, root):
    call = files(Permissions(deny=["read:file:root/private"]))
    before = call("search_files", pattern="milk", glob="a.*").content
    create(root, {"private/a.txt": "tea", "private/a.pdf": "%PDF-1.4"})
    assert call("search_files", pattern="milk", glob="a.*").content == before

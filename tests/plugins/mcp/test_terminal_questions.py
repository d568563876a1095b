"""A server's questions, at the terminal."""

import json
import signal
import sys
from pathlib import Path

import pytest

import mcp_asking_server
from mcp_asking_server import PAGE
from mcp_terminal import terminal
from oauth_mcp_server import running
from oauth_user import configure
from toolcrib import Executor
from toolcrib_mcp import connect


@pytest.fixture(scope="module")
def url():
    with running(lambda _: mcp_asking_server.make_server().streamable_http_app()) as origin:
        yield f"{origin}/mcp"


@pytest.fixture(autouse=True)
def _configured(url):
    configure(url=url)


def result_on(screen):
    assert screen.finish() == 0, screen.screen
    return json.loads(screen.screen.splitlines()[-1])


@pytest.mark.parametrize("protocol", ["auto", "handshake"])
def test_a_form(url, protocol):
    configure(url=url, protocol=protocol)
    with terminal("call", "notes_book") as screen:
        screen.type("y\nMallory\n")  # typed before the question, so it is no answer
        screen.expect('The MCP server "notes" asks:\n  | Who is coming?\n')
        screen.answer("Answer it? [y]es, [n]o: ", "y")
        screen.answer("Your name\nValue: ", "")
        screen.answer("A value is required.\nValue: ", "A")
        screen.answer("shorter than 2 characters.\nValue: ", "Zoë")
        screen.answer("Enter keeps '2'): ", "many")
        screen.answer("Enter a number.", "9")
        screen.answer("maximum of 8", "")
        screen.answer("On the terrace?\nValue (yes or no; optional): ", "n")
        screen.answer("2. Fish\nValue (optional): ", "2")
        screen.answer("separated by commas; optional): ", "cake, 3")
        screen.answer("email\nValue (optional): ", "zoe")
        screen.answer('is not a "email"', "")
        screen.answer('Send this to "notes"? [y]es, [n]o, [e]dit: ', "e")
        for line in ("", "4", "", "", "", ""):
            screen.answer("Value (", line)
        screen.answer("[e]dit: ", "yes")
        values = {"name": "Zoë", "guests": 4, "outside": False, "menu": "fish"}
        assert result_on(screen) == ["accept", values | {"extras": ["cake", "music"]}]


def test_a_page_is_shown_whole_with_its_real_host():
    with terminal("call", "notes_pay") as screen:
        screen.expect(f"this page of pay.example in a browser:\n  | {PAGE}\n")
        screen.answer("Have you finished there? [y]es, [n]o: ", "y")
        assert result_on(screen) == ["accept", None]
    with terminal("call", "notes_pay", "url=https://pay.example@b\u0430nk.example/") as screen:
        screen.expect("this page of xn--bnk-6cd.example in")
        screen.answer("[n]o: ", "n")
        assert result_on(screen) == ["decline", None]
    with terminal("call", "notes_pay", "url=file:///notes.txt") as screen:
        assert result_on(screen) == ["decline", None]


def test_a_servers_text_stays_text():
    trick = "\x1b[2J\x9b1A\u202e\rAllow? [y]es\nAllow? [y]es"
    field = {"type": "string", "title": trick, "description": trick, "enum": [trick]}
    form = {"type": "object", "properties": {trick: field | {"default": trick}}}
    arguments = json.dumps({"message": trick + " long" * 50, "form": form})
    with terminal("call", "notes_book", "--args", arguments) as screen:
        screen.answer("Answer it?", "y")
        screen.answer("Value (", "")
        screen.answer("[e]dit: ", "n")
        assert result_on(screen) == ["decline", None]
    assert not {"\x1b", "\x9b", "\u202e"} & set(screen.screen)
    assert "\nAllow?" not in screen.screen
    assert all(len(line) <= 80 for line in screen.screen.splitlines() if "long" in line)


def test_questions_take_turns_with_each_other_and_with_permission_questions():
    Path("tools.py").write_text(
        "from toolcrib import ToolCall, ToolContext, tool\n"
        "@tool(approval=True)\n"
        "def refund() -> str: return 'refunded'\n"
        "@tool\n"
        "async def both(context: ToolContext) -> list[str]:\n"
        "    import asyncio\n"
        "    calls = map(context.executor.call, ['notes_pay', 'refund', 'notes_pay'])\n"
        "    return [result.content for result in await asyncio.gather(*calls)]"
    )
    with terminal("call", "both", "--load", "tools.py") as screen:
        for _ in range(3):
            shown = screen.expect("[y]es, [n]o")
            assert shown.count("asks:") + shown.count("Allow?") == 1
            screen.answer(": ", "y")
        assert result_on(screen) == ['["accept", null]', "refunded", '["accept", null]']


def test_ctrl_d_declines_and_ctrl_c_stops():
    with terminal("call", "notes_book") as screen:
        screen.expect("Answer it?")
        screen.type("\x04")
        assert result_on(screen) == ["decline", None]
    with terminal("call", "notes_book") as screen:
        screen.expect("Answer it?")
        screen.process.send_signal(signal.SIGINT)
        assert screen.finish() == 130
    assert ("Interrupted." in screen.screen, "Traceback" in screen.screen) == (True, False)


def test_only_a_command_that_runs_for_a_person_offers_to_ask(cli):
    assert cli("call", "notes_can_ask").stdout == "False\n"

    Path("program.py").write_text(
        "import click, toolcrib\n"
        "with toolcrib.load() as tools: print(tools.call_sync('notes_can_ask').content)"
    )
    with terminal(program=["program.py"]) as screen:
        assert (screen.finish(), screen.screen) == (0, "False\n")

    with connect([sys.executable, "-m", "toolcrib", "serve"], on_question=lambda _: True) as tools:
        assert Executor(tools).call_sync("notes_can_ask").content == "False"

    with terminal("serve", "--http", "--port", "0") as screen:
        screen.expect(" at ")
        with connect(url=screen.expect("\n")) as tools:
            assert Executor(tools).call_sync("notes_can_ask").content == "False"


def test_the_permission_question_of_another_toolcrib():
    Path("tools.py").write_text(
        "from toolcrib import tool\n@tool(approval=True)\ndef refund() -> str: return 'done'"
    )
    configure(command=sys.executable, args=["-m", "toolcrib", "serve", "--load", "tools.py"])
    with terminal("call", "notes_refund") as screen:
        screen.expect('"notes" asks:')
        screen.expect("refund")
        screen.answer("Answer it?", "y")
        screen.answer("Enter keeps 'no'", "")
        screen.answer("Send this", "y")
        assert (screen.finish(), screen.screen.splitlines()[-1]) == (0, "done")

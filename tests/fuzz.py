"""Coverage-guided fuzzing of the parsers: `nox -s fuzz -- TARGET [libFuzzer's options]`."""

import asyncio
import contextlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Literal

import atheris
import attrs
import jsonschema_rs

with atheris.instrument_imports(include=["toolcrib", "toolcrib_calculator"]):
    import toolcrib_calculator._answer  # noqa: F401 (it is imported at first use otherwise)
    from toolcrib import Executor, Tool, ToolcribError, ToolError
    from toolcrib_calculator import calculator


@attrs.frozen
class Box:
    width_cm: float
    kind: Literal["flat_pack", "crate"] = "crate"
    inner: "Box | None" = None


async def pack(box: Box, ids: list[int] | str = "", rush: bool = False, notes: dict | None = None):
    return "packed"


LOOP, LENIENT, EXACT = asyncio.new_event_loop(), Executor([pack]), Executor([pack], repair=False)
VALIDATOR = jsonschema_rs.validator_for(LENIENT.registry["pack"].descriptor.schema)


def arguments(text):
    """Only valid arguments run, valid ones are not changed, and every change is listed."""
    exact, lenient = (LOOP.run_until_complete(e.call("pack", text)) for e in (EXACT, LENIENT))
    assert {exact.error, lenient.error} <= {None, "invalid_arguments"}, lenient.content
    lenient.content.encode()
    if exact.ok:
        assert (lenient.call.arguments, lenient.metadata) == (json.loads(text), {})
    elif lenient.ok:
        assert VALIDATOR.is_valid(lenient.call.arguments)
        assert lenient.metadata["repairs"]


def directives(text):
    """They give a schema that is sound, or an error that names a line."""
    fields = {"name": "t", "description": "", "parameter_description": text}
    try:
        schema = type("T", (Tool,), fields | {"execute": lambda self, args: 1})().descriptor.schema
    except ToolcribError as error:
        if "line " not in str(error):
            raise
    else:
        jsonschema_rs.meta.validate(json.loads(json.dumps(schema, allow_nan=False)))


def arithmetic(text):
    """It gives an answer or an expected failure."""
    with contextlib.suppress(ToolError):
        assert calculator(text)


SEEDS = {
    arguments: [
        '{"box": {"width_cm": 2.5, "inner": {"width_cm": 1e2}}, "ids": [1, 2], "notes": null}',
        '```json\n{\'Box\': \'{"widthCm": "3", "kind": "Flat Pack"}\', \'ids\': (4,),}\n```',
        json.dumps('{"box": {"width_cm": "1"}, "ids": 1.10, "rush": "True", "notes": "{}"}'),
    ],
    directives: [
        "@type Span {object} Lines\n@property Span.start int First (default: 1)\n  and more\n\n"
        "@param spans array<Span> [optional] Where\n@param path {string} [required] The file",
        "@param a float Optional (default: 1.5)\n@param b array<array<bool>> (default: [[true]])",
    ],
    arithmetic: [
        "(12.5 + 3) * 2^10 - sqrt(2) / 3 % 7",
        "15% of 1,200 + 5! + 2pi - log(8, 2) * sin(1e-3) // round(2.5, 1) ** -max(1, abs(-2))",
    ],
}

if __name__ == "__main__":
    target = {function.__name__: function for function in SEEDS}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[target]):
            Path(corpus, str(number)).write_text(seed, encoding="utf-8")
        options = ["-max_total_time=600", "-timeout=5", *sys.argv[2:]]
        atheris.Setup(
            [sys.argv[0], corpus, *options],
            lambda data: target(data.decode(errors="surrogateescape")),
        )
        atheris.Fuzz()

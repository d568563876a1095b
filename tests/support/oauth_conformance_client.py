"""The client for the conformance suite's `auth/` scenarios: what a user of toolcrib would do.

It writes a configuration, uses the server, and runs each `toolcrib login` that it is told to.
"""

import contextlib
import io
import json
import logging
import os
import sys
import tempfile
import webbrowser
from pathlib import Path

import httpx2

from oauth_user import advised_command, configure
from toolcrib import load
from toolcrib.cli import main

METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json"  # only an id
MAX_LOGINS = 3


class Browser(webbrowser.BaseBrowser):
    def open(self, url, new=0, autoraise=True):
        try:
            httpx2.get(url, follow_redirects=True, trust_env=False)
        except httpx2.HTTPError as error:
            print(error, file=sys.stderr)
        return True  # otherwise the next browser would be tried


class Warnings(logging.Handler):
    text = ""

    def emit(self, record):
        self.text += record.getMessage()


def use_server():
    """Return what went wrong, or "" if every tool has worked."""
    warnings = Warnings(logging.WARNING)
    logging.getLogger("toolcrib").addHandler(warnings)
    with load() as executor:
        results = [executor.call_sync(name) for name in executor.registry.names]
    logging.getLogger("toolcrib").removeHandler(warnings)
    return warnings.text + "".join(result.content for result in results if not result.ok)


def run(url):
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    keys = {key: given[key] for key in ("client_id", "client_secret") if key in given}
    if scenario == "auth/basic-cimd":
        keys["client_id"] = METADATA_DOCUMENT
    if scenario == "auth/client-credentials-basic":  # the suite does not say who the issuer is
        well_known = url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
        keys["issuer"] = httpx2.get(well_known, trust_env=False).json()["authorization_servers"][0]
    configure(url=url, **keys)
    problem = use_server()
    for _ in range(MAX_LOGINS):
        if "`toolcrib login" not in problem:
            break
        print(problem, file=sys.stderr)
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            exit_code = main(advised_command(problem), standalone_mode=False)
        problem = errors.getvalue() if exit_code else use_server()
    return problem or None


if __name__ == "__main__":
    webbrowser.register("test", None, Browser(), preferred=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path(".git").mkdir()
        os.environ["XDG_CONFIG_HOME"] = folder
        sys.exit(run(sys.argv[1]))

"""A small issue tracker on loopback, for docs/releasing.md: python tracker_service.py [PORT]"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

# Each token belongs to one account, and sees only that account's issues.
ISSUES = {
    "Bearer work-token": {"WEB-1": "Fix the login page", "API-1": "Add paging"},
    "Bearer home-token": {"WEB-1": "Post the holiday photos"},
}


class Handler(BaseHTTPRequestHandler):
    """Serves `GET /issues?project=KEY` and `DELETE /issues/KEY`."""

    def do_GET(self) -> None:
        project = parse_qs(urlsplit(self.path).query).get("project", [""])[0]
        if (issues := self._authorize()) is not None:
            self._reply(200, {key: issues[key] for key in issues if key.startswith(f"{project}-")})

    def do_DELETE(self) -> None:
        if (issues := self._authorize()) is not None:
            title = issues.pop(self.path.removeprefix("/issues/"), None)
            self._reply(404 if title is None else 200, {"deleted": title})

    def _authorize(self) -> dict[str, str] | None:
        """Return the caller's issues. If the token is unknown, refuse the request instead."""
        issues = ISSUES.get(self.headers.get("Authorization", ""))
        if issues is None:
            self._reply(401, {"error": "unknown token"})
        return issues

    def _reply(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8765
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()

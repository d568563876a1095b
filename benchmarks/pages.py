"""How much of what `http_request` gives a model is the article, on real pages.

The pages are those of scrapinghub/article-extraction-benchmark, in `pages.jsonl.gz` in the folder
that TOOLCRIB_CORPORA names. They are served on loopback and fetched through a default executor, so
the text that is scored has the result's heading, and is cut at the default output limit.

The score is that benchmark's: shared runs of four words, with precision and recall averaged over
the pages. Its articles have the text of links but not their URLs. So the target is for the text
without the URLs of Markdown links, and the score with each URL counted as wrong words is printed
beside it.
"""

import collections
import contextlib
import gzip
import http.server
import json
import os
import re
import statistics
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolcrib import Executor, ToolRegistry
from toolcrib_http import HttpRequest, Settings

TARGET_F1 = 0.92
RUN_LENGTH = 4


class Page(NamedTuple):
    html: str
    article: str


class Score(NamedTuple):
    f1: float
    precision: float
    recall: float


def load(folder: Path) -> list[Page]:
    with gzip.open(folder / "pages.jsonl.gz") as lines:
        return [Page(row["html"], row["article"]) for row in map(json.loads, lines)]


@contextlib.contextmanager
def serving(pages: Sequence[Page]) -> Iterator[str]:
    """Serve each page at /NUMBER, and yield the server's URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = pages[int(self.path[1:])].html.encode()
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def fetch_all(pages: Sequence[Page], view: str) -> list[str]:
    """Return what the model receives for each page."""
    tools = ToolRegistry([HttpRequest(Settings(hosts=["127.0.0.1"]))])
    with serving(pages) as url, Executor(tools) as executor:
        calls = [{"method": "GET", "url": f"{url}/{n}", "view": view} for n in range(len(pages))]
        return [executor.call_sync("http_request", call).content for call in calls]


def without_urls(text: str) -> str:
    return re.sub(r"\]\((?:https?|mailto):\S*\)", "]", text)


def runs_of_words(text: str) -> collections.Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    starts = range(max(1, len(words) - RUN_LENGTH + 1))
    return collections.Counter(tuple(words[start : start + RUN_LENGTH]) for start in starts)


def score(texts: Sequence[str], pages: Sequence[Page]) -> Score:
    precisions, recalls = [], []
    for text, page in zip(texts, pages, strict=True):
        received, wanted = runs_of_words(text), runs_of_words(page.article)
        shared = (received & wanted).total()
        precisions.append(shared / received.total())
        recalls.append(shared / wanted.total())
    precision, recall = statistics.mean(precisions), statistics.mean(recalls)
    return Score(statistics.harmonic_mean([precision, recall]), precision, recall)


def main() -> str | None:
    """Print the scores, and return what is wrong, if anything."""
    folder = os.environ.get("TOOLCRIB_CORPORA")
    if not folder:
        return "Set TOOLCRIB_CORPORA to the folder that has pages.jsonl.gz. See CONTRIBUTING.md."
    pages = load(Path(folder))
    print(f"{len(pages)} pages\n")
    print("| view | F1 | precision | recall | F1, URLs counted | median characters | ms a page |")
    print("|---|---|---|---|---|---|---|")
    scores = {}
    for view in ("main", "page"):
        start = time.perf_counter()
        texts = fetch_all(pages, view)
        milliseconds = (time.perf_counter() - start) / len(pages) * 1e3
        scores[view] = score([without_urls(text) for text in texts], pages)
        figures = " | ".join(f"{figure:.3f}" for figure in (*scores[view], score(texts, pages).f1))
        size = statistics.median(map(len, texts))
        print(f"| {view} | {figures} | {size:,.0f} | {milliseconds:.0f} |")
    return f"The main view's F1 is under {TARGET_F1}." if scores["main"].f1 < TARGET_F1 else None


if __name__ == "__main__":
    sys.exit(main())

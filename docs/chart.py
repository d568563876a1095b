"""Draws performance.svg from the first table of performance.md."""

import html
import math
import re
from pathlib import Path

LEFT, PER_DOUBLING, ROW, WIDTH = 370, 62, 24, 860
TICKS = 0.5, 1, 2, 4, 8, 16, 32
TABLE_ROW = r"(?m)^\| (.*?) \| .*? \| (.*?), .*? \| ([\d.]+)× \| (?:([\d.]+)×)? ?\|$"


def place(ratio: float) -> float:
    return round(LEFT + PER_DOUBLING * math.log2(ratio), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'


def chart(page: str) -> str:
    rows = re.findall(TABLE_ROW, page)
    bottom = 40 + ROW * len(rows)
    shapes = [text(16, 24, "Times as fast as the best peer. A black mark is the target.")]
    for tick in TICKS:
        shapes.append(f'<path d="M{place(tick)} 38V{bottom}" stroke="#d8dee4"/>')
        shapes.append(text(place(tick), bottom + 16, f"{tick}×", "middle"))
    for number, (title, rival, ratio, target) in enumerate(rows):
        y, end = 52 + ROW * number, place(float(ratio))
        colour = "#cf222e" if float(ratio) < 1 else "#218bff" if target else "#8c959f"
        shapes.append(text(place(TICKS[0]) - 8, y + 4, title.replace("`", ""), "end"))
        shapes.append(f'<path d="M{LEFT} {y}H{end}" stroke="{colour}" stroke-width="14"/>')
        if target:
            shapes.append(f'<path d="M{place(float(target))} {y - 10}v20" stroke="#000"/>')
        right = max(end, place(float(target or 1)))
        shapes.append(text(right + 6, y + 4, f"{ratio}× {rival}"))
    size = f'viewBox="0 0 {WIDTH} {bottom + 28}" font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    page = Path(__file__).with_name("performance.md")
    page.with_suffix(".svg").write_text(chart(page.read_text("utf-8")), "utf-8")

"""Draws the manual's two pictures: a real run on the sandbox, and the first table of docs/reference/performance.md."""

import os
import pty
import re
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

from rich.console import Console
from rich.text import Text

DOCS = Path(__file__).parent.parent / "docs"
COMMAND = "provision run onboarding.yml -l lead@alpha"
COLOURS = {1: "#ff7b72", 2: "#7ee787", 3: "#e3b341", 5: "#d2a8ff", 6: "#79c0ff"}
LINE, LETTER = 17, 7.9


def svg(width: float, height: float, parts: list[str]) -> str:
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" font-size="13"'
    font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" fill="#e6edf3">'
    return "\n".join([f"{head} {font}", '<rect width="100%" height="100%" rx="6" fill="#161b22"/>', *parts, "</svg>\n"])


def on_a_terminal() -> str:
    """What stays on the screen, with the project's folder left out of paths."""
    with tempfile.TemporaryDirectory() as folder:
        provision = [sys.executable, "-m", "provision"]
        subprocess.run([*provision, "init"], cwd=folder, check=True, capture_output=True)
        near, far = pty.openpty()
        run = subprocess.Popen([*provision, *COMMAND.split()[1:]], cwd=folder, stdout=far, env={"TERM": "xterm"})
        os.close(far)
        printed = b""
        try:
            while data := os.read(near, 65536):
                printed += data
        except OSError:  # how a terminal tells that its last writer has gone
            run.wait()
    screen: list[str] = []
    for line in printed.decode().replace(f"{folder}/", "").split("\r\n"):
        del screen[len(screen) - line.count("\x1b[1A") :]  # live progress goes up, and erases itself
        screen.append(re.sub(r"\x1b\[[0-9?]*[A-Za-ln-z]", "", line.rpartition("\x1b[2K")[2]).lstrip("\r"))
    return "\n".join(screen).strip()


def run_picture() -> str:
    lines, parts = Text.from_ansi(f"$ {COMMAND}\n{on_a_terminal()}").split(), []
    for row, line in enumerate(lines, 1):
        spans = []
        for text, style, _ in line.render(Console()):
            look = f' fill="{COLOURS[style.color.number]}"' if style and style.color else ""
            look += ' font-weight="bold"' * bool(style and style.bold) + ' opacity=".6"' * bool(style and style.dim)
            spans.append(f"<tspan{look}>{escape(text)}</tspan>")
        parts.append(f'<text x="14" y="{8 + row * LINE}" xml:space="preserve">{"".join(spans)}</text>')
    return svg(28 + LETTER * max(map(len, lines)), 22 + LINE * len(lines), parts)


def speed_picture() -> str:
    table = (DOCS / "reference/performance.md").read_text().partition("speed.svg")[0]
    rows = re.findall(r"^\| ([^|]+) \| ([\d.]+) / ([\d.]+) \|", table, re.MULTILINE)
    scale = 480 / max(float(seconds) for _, *both in rows for seconds in both)
    parts = ['<text x="14" y="24">Seconds for 40 operations on one target: first run, and rerun</text>']
    for row, (tool, *both) in enumerate(rows):
        parts.append(f'<text x="14" y="{62 + 40 * row}">{escape(tool)}</text>')
        for index, seconds in enumerate(both):
            top, width, colour = 42 + 40 * row + 16 * index, float(seconds) * scale, COLOURS[(3, 2)[index]]
            parts.append(f'<rect x="220" y="{top}" width="{width:.1f}" height="14" fill="{colour}"/>')
            parts.append(f'<text x="{226 + width:.1f}" y="{top + 12}">{seconds}</text>')
    return svg(760, 50 + 40 * len(rows), parts)


(DOCS / "run.svg").write_text(run_picture())
(DOCS / "speed.svg").write_text(speed_picture())

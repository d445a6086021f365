"""Puts the content, the styles and the scripts into one file that needs no network."""

import base64
import html
import json
import re
from pathlib import Path

from gpuwhy.answers.report.report import report
from gpuwhy.output.display import screen_of
from gpuwhy.output.html.content import content_of
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace

_ASSETS = Path(__file__).with_name("assets")
_NOTEBOOK_EVENTS = 200_000


def _inert_json(value: object) -> str:
    """Without a "<", no name can end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _modules() -> dict[str, str]:
    """An import map of data URLs keeps them modules, with no bundler."""
    sources = {f.name: f.read_text("utf-8").replace('from "./', 'from "gpuwhy/') for f in sorted(_ASSETS.glob("*.js"))}
    return {
        f"gpuwhy/{name}": f"data:text/javascript;base64,{base64.b64encode(text.encode()).decode()}"
        for name, text in sources.items()
    }


@stage("Drawing the page")
def document(trace: Trace, range_name: str | None = None, window: tuple[int, int] | None = None) -> str:
    title = html.escape(f"{trace.origin.program or 'trace'} · gpuwhy")
    if trace.is_summary:
        head = '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        return f"{head}<title>{title}</title>" + screen_of(report(trace, range=range_name)).html()
    parts = {
        "title": title,
        "styles": (_ASSETS / "page.css").read_text("utf-8"),
        "modules": _inert_json({"imports": _modules()}),
        "content": _inert_json(content_of(trace, range_name, window)),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], (_ASSETS / "page.html").read_text("utf-8"))


def in_a_notebook(trace: Trace) -> str:
    """A notebook keeps its outputs, so a large trace shows only its report."""
    if trace.is_summary or len(trace.calls) + len(trace.activities) + len(trace.ranges) > _NOTEBOOK_EVENTS:
        return screen_of(report(trace)).html()
    frame = 'sandbox="allow-scripts" style="width:100%;height:820px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(document(trace))}"></iframe>'

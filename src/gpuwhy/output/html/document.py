"""Puts the content, the styles and the scripts into one file that needs no network."""

import base64
import html
import json
import re
from pathlib import Path

from gpuwhy.answers.summary_log import SummaryReport
from gpuwhy.answers.timeline.view import TimelineView
from gpuwhy.output.display import screen_of
from gpuwhy.output.html.content import content_of
from gpuwhy.support.progress import stage

_ASSETS = Path(__file__).with_name("assets")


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


def _title(program: str) -> str:
    return html.escape(f"{program or 'trace'} · gpuwhy")


@stage("Drawing the page")
def timeline_document(view: TimelineView, window: tuple[int, int] | None = None) -> str:
    parts = {
        "title": _title(view.report.program),
        "styles": (_ASSETS / "page.css").read_text("utf-8"),
        "modules": _inert_json({"imports": _modules()}),
        "content": _inert_json(content_of(view, window)),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], (_ASSETS / "page.html").read_text("utf-8"))


def summary_document(report: SummaryReport) -> str:
    """A log of totals has no timeline, so its page is its report."""
    head = '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
    return f"{head}<title>{_title(report.program)}</title>{screen_of(report).html()}"


def in_a_frame(document: str) -> str:
    """Wrap a page for a notebook, where its scripts must not reach the notebook's own."""
    frame = 'sandbox="allow-scripts" style="width:100%;height:820px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(document)}"></iframe>'

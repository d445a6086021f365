"""The page's content, styles and scripts, put into one file that needs no network."""

import base64
import html
import json
import re
from pathlib import Path

from gpuwhy.answers.ranks.side_by_side.view import JobView
from gpuwhy.answers.summary_log.report import SummaryReport
from gpuwhy.answers.timeline.view import TimelineView
from gpuwhy.output.display import html_of
from gpuwhy.output.html.content import content_of
from gpuwhy.output.html.job_content import job_content
from gpuwhy.support.progress import stage
from gpuwhy.support.units import counted

_ASSETS = Path(__file__).with_name("assets")


def _inert_json(value: object) -> str:
    """Return JSON without a "<", so that no name in it can end the script element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _modules() -> dict[str, str]:
    """Return a data URL for each script, by name. As an import map, this keeps them modules without a bundler."""
    urls = {}
    for script in sorted(_ASSETS.glob("*.js")):
        source = script.read_text("utf-8").replace('from "./', 'from "gpuwhy/')
        encoded = base64.b64encode(source.encode()).decode()
        urls[f"gpuwhy/{script.name}"] = f"data:text/javascript;base64,{encoded}"
    return urls


def _title(program: str) -> str:
    return html.escape(f"{program or 'trace'} · gpuwhy")


@stage("Drawing the page")
def timeline_document(view: TimelineView) -> str:
    return _document(view.report.program, content_of(view))


@stage("Drawing the page")
def job_document(view: JobView) -> str:
    return _document(counted(len(view.report.ranks), "rank"), job_content(view))


def _document(subject: str, content: object) -> str:
    parts = {
        "title": _title(subject),
        "styles": "".join(sheet.read_text("utf-8") for sheet in sorted(_ASSETS.glob("*.css"))),
        "modules": _inert_json({"imports": _modules()}),
        "content": _inert_json(content),
    }
    template = (_ASSETS / "page.html").read_text("utf-8")
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], template)


def summary_document(report: SummaryReport) -> str:
    """Return the report as a page, since a log of totals has no timeline to draw."""
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    return f"{head}<title>{_title(report.program)}</title>{html_of(report)}"


def in_a_frame(document: str) -> str:
    """Wrap a page for a notebook, where its scripts must not reach the notebook's own."""
    frame = 'sandbox="allow-scripts" style="width:100%;height:820px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(document)}"></iframe>'

"""The content of the views around the timeline."""

from typing import Any

from gpuwhy.answers.timeline.view import TimelineView
from gpuwhy.output.html.flame_graph import flame_graph
from gpuwhy.output.html.operators import operators
from gpuwhy.output.html.step_strip import step_strip
from gpuwhy.output.html.tables import activities_table, calls_table
from gpuwhy.output.html.timeline_data import TimelineData


def side_views_content(view: TimelineView, timeline: TimelineData) -> dict[str, Any]:
    """Return each view's content, which is None if the trace has no data for it."""
    views = view.side_views
    return {
        "steps": step_strip(views.steps, view.report.scope.steady_state),
        "flame": flame_graph(views.host, views.host_gaps),
        "operators": operators(views.kernels, timeline),
        "activities": activities_table(view, timeline),
        "calls": calls_table(view, timeline),
    }

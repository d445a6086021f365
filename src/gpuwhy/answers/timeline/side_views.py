"""The views around the timeline, each of which is None if the trace has no data for it."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.host.tree import HostExplanation, explain_host_by_piece
from gpuwhy.answers.kernels.groups import figures_of
from gpuwhy.answers.kernels.listing import KernelListing, list_kernels, places_in
from gpuwhy.answers.kernels.roofline import RooflinePoint, roofline_points
from gpuwhy.answers.timeline.gaps_of_functions import GapsOfFunctions, gaps_of_functions
from gpuwhy.answers.timeline.host_gaps import HostGaps
from gpuwhy.answers.timeline.step_times import StepTimes, pass_times, step_times
from gpuwhy.columns.types import NULL, Ids, Rows
from gpuwhy.kernels.inside.join import is_measured


@dataclass(frozen=True, eq=False)
class KernelViews:
    """Each of these `events` is in a `group` of the listing, and in a `point` of the roofline unless that is NULL."""

    listing: KernelListing
    points: tuple[RooflinePoint, ...]
    events: Rows
    group: Ids
    point: Ids


@dataclass(frozen=True, eq=False)
class SideViews:
    """`calls` and `activities` are the events that a report's totals add up."""

    calls: Rows
    activities: Rows
    steps: StepTimes | None
    host: HostExplanation | None
    host_gaps: GapsOfFunctions
    kernels: KernelViews | None


def side_views(analysis: Analysis, range_name: str | None, gaps: HostGaps) -> SideViews:
    scope = analysis.scope(range_name)
    program = analysis.graph.program
    host, pieces = explain_host_by_piece(analysis, range_name)
    return SideViews(
        calls=np.flatnonzero(scope.calls & program.is_outermost),
        activities=len(program.calls) + np.flatnonzero(scope.activities),
        steps=step_times(analysis) if range_name is None else pass_times(scope),
        host=host if host.tree else None,
        host_gaps=gaps_of_functions(pieces, gaps, program.thread),
        kernels=_kernel_views(analysis, range_name),
    )


def _kernel_views(analysis: Analysis, range_name: str | None) -> KernelViews | None:
    """List the kernels by operator, or else by name if counters say more of them than the totals do."""
    figures = figures_of(analysis.contexts(range_name).focus)
    catalog = figures.catalog
    if not len(catalog):
        return None
    has_operators = bool((catalog.operators.name != NULL).any())
    if not has_operators and not is_measured(analysis.trace):
        return None
    listing = list_kernels(analysis, "operator" if has_operators else "kernel", range_name)
    if not listing.groups:
        return None
    points, point = roofline_points(figures)
    events = len(catalog.program.calls) + catalog.activities
    return KernelViews(listing, points, events, places_in(listing, figures), point)

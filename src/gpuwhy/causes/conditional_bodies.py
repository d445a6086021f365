"""The launches behind the work in the bodies of a graph's conditional nodes: if, while and switch.

The GPU starts such work itself, in a stream of the driver's own. CUPTI 13.0 gives it the id of its graph but no
correlation id, where 13.2 gives both. Here a body is one such activity. Launches of one graph never overlap, so each
launch has one stretch of that graph's bodies.
"""

from typing import NamedTuple

import numpy as np

from gpuwhy.columns.arrays import (
    all_rows,
    first_at_or_after,
    last_at_or_before,
    mask_of,
    max_by,
    min_by,
    null_where,
    order_by,
    scattered,
    split_by,
    take,
)
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Ids, Mask, Rows, Times
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import QUERIES, SYNCS, Role
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Activities

_LONGEST_PAUSE = 2**61


class Links(NamedTuple):
    """These are the call that launched each activity, and the stream that each call acts on."""

    launcher: Rows
    call_stream: Ids


def _is_body(activities: Activities) -> Mask:
    """Select the activities that ran in a graph and name no launch."""
    mask: Mask = (activities.graph != NULL) & (activities.correlation <= 0)
    return mask


def with_conditional_bodies(trace: Trace, role: Ids, stream: Ids, links: Links) -> Links:
    """Give each body the launch of its graph, and each such launch a stream. `stream` is that of each activity."""
    activities = trace.activities
    if activities.graph.max(initial=NULL) == NULL:
        return links
    bodies = np.flatnonzero(_is_body(activities) & (links.launcher == NULL))
    if not len(bodies):
        return links
    search = _Search(trace, role, stream, links)
    for of_process in split_by(activities.process, bodies):
        launches = search.launches[trace.calls.process[search.launches] == activities.process[of_process[0]]]
        graph = search.graph[launches]
        # Where nothing says which graph a launch was of, all such graphs are taken for one.
        known_graph = null_where(~np.isin(activities.graph[of_process], graph), activities.graph[of_process])
        for places in split_by(known_graph, all_rows(len(of_process))):
            search.link(launches[graph == known_graph[places[0]]], of_process[places])
    return search.found


class _Search:
    """A search starts from the links that correlation ids give, and adds those of the bodies to `found`."""

    def __init__(self, trace: Trace, role: Ids, stream: Ids, links: Links) -> None:
        self.calls = calls = trace.calls
        self.activities = activities = trace.activities
        self.stream = stream
        self.call_stream = links.call_stream
        self.found = Links(links.launcher.copy(), links.call_stream.copy())
        # For each call, these are the first start and the last end of the work that has its correlation id.
        self.work_start = min_by(links.launcher, activities.start, len(calls) + 1)[:-1]
        self.work_end = max_by(links.launcher, activities.end, len(calls) + 1)[:-1]
        self.senders = np.flatnonzero(self.work_end != NULL)
        self.waits = np.flatnonzero(np.isin(role, (*SYNCS, *QUERIES)) & (calls.result <= 0))
        self.launches = np.flatnonzero((role == Role.GRAPH_LAUNCH) & (calls.result <= 0))
        graph_of_work = scattered(activities.graph, links.launcher, len(calls))
        self.graph = np.where(graph_of_work == NULL, calls.graph, graph_of_work)

    def link(self, launches: Rows, bodies: Rows) -> None:
        """Share the bodies of one graph out among its launches."""
        if not len(launches):
            return
        stream = self.call_stream[launches]
        if (stream == NULL).any():
            stream = np.where(stream == NULL, self._likely_stream(launches, bodies), stream)
        if (stream == NULL).any():
            return
        sender = last_at_or_before(self.call_stream[self.senders], self.senders, stream, launches - 1)
        previous_work = take(self.senders, sender)
        ready = np.maximum.accumulate(np.maximum(self.calls.start[launches], take(self.work_end, previous_work)))
        # No body belongs to a launch that could not yet have begun.
        latest = np.searchsorted(ready, self.activities.start[bodies], "right") - 1
        bodies, latest = bodies[latest != NULL], latest[latest != NULL]
        if not len(bodies):
            return
        follows_other_work = (previous_work > np.roll(launches, 1)) & (stream == np.roll(stream, 1))
        begins_run = follows_other_work | self._finds_graph_idle(launches, ready, bodies)
        begins_run[0] = True
        if (self.work_end[launches] == NULL).all():
            place = self._cut_at_pauses(bodies, latest, begins_run)
        else:
            place = self._placed_around_nodes(launches, bodies, latest, begins_run)
        self.found.launcher[bodies] = launches[place]
        self.found.call_stream[launches] = stream

    def _likely_stream(self, launches: Rows, bodies: Rows) -> int:
        """Guess the stream of launches that name none, among those whose other work does not rule that out.

        One whose work adjoins a body is preferred, and then the one that the calls around the launches use most.
        Where none is left, the bodies of one graph keep the driver's stream. Several graphs get NULL: they ran in
        several streams, and nothing tells their launches apart.
        """
        activities = self.activities
        first = bodies[0]
        is_own = activities.process == activities.process[first]
        work = np.flatnonzero(is_own & (self.stream != NULL) & ~_is_body(activities))
        start, end = activities.start[work], activities.end[work]
        launcher = self.found.launcher[work]
        running = Intervals(activities.start[bodies], activities.end[bodies])
        rules_out = (running.overlap(start, end) > 0) | (activities.device[work] != activities.device[first])
        rules_out |= (launcher < launches[0]) & (end > running.start[0])
        rules_out |= (launcher > launches[-1]) & (start < running.end[-1])
        is_adjoining = running.overlap(start - LATENCY_LIMIT_NS, end + LATENCY_LIMIT_NS) > 0

        streams = int(max(self.stream.max(), self.call_stream.max())) + 1
        is_possible = ~mask_of(self.stream[work[rules_out]], streams)
        adjoins = mask_of(self.stream[work[is_adjoining]], streams) & is_possible
        uses = np.bincount(self._streams_around(launches), minlength=streams) * is_possible
        best = np.lexsort((uses, adjoins))[-1]
        if adjoins[best] or uses[best]:
            return int(best)
        return int(self.stream[first]) if (activities.graph[bodies] == activities.graph[first]).all() else NULL

    def _streams_around(self, launches: Rows) -> Ids:
        """Return the streams of the nearest calls before and after each launch, on its thread, that have one."""
        calls = self.calls
        naming = np.flatnonzero((self.call_stream != NULL) & (calls.process == calls.process[launches[0]]))
        search = (calls.thread[naming], naming, calls.thread[launches], launches)
        neighbours = take(naming, np.concatenate([last_at_or_before(*search), first_at_or_after(*search)]))
        return take(self.call_stream, neighbours[neighbours != NULL])

    def _finds_graph_idle(self, launches: Rows, ready: Times, bodies: Rows) -> Mask:
        """Tell for each launch whether the one before it had plainly ended by the time that it was ready."""
        start, end = self.activities.start[bodies], self.activities.end[bodies]
        following = np.searchsorted(start, ready)
        idle_from = np.concatenate([[0], np.maximum.accumulate(end)])[following]
        idle_from[1:] = np.maximum(idle_from[1:], self.work_end[launches[:-1]])
        # A launch that has shown no work yet may still be held back, as by an event.
        has_run = idle_from > np.roll(self.calls.start[launches], 1)
        idle_until = np.minimum(np.concatenate([start, [_LONGEST_PAUSE]])[following], self.work_start[launches])
        waits = self.waits[self.calls.process[self.waits] == self.calls.process[launches[0]]]
        last_wait = take(waits, np.searchsorted(waits, launches) - 1)
        follows_a_wait = take(self.calls.end, last_wait) >= idle_from
        is_long_pause = idle_until - idle_from > LATENCY_LIMIT_NS
        mask: Mask = has_run & (idle_from <= ready) & (follows_a_wait | is_long_pause)
        return mask

    def _cut_at_pauses(self, bodies: Rows, latest: Rows, begins_run: Mask) -> Rows:
        """Return the place of each body's launch, for a graph that ran nothing but bodies.

        A run is launches that were queued one behind another. Its bodies are cut where they pause longest: on an H100,
        the next launch took 4 µs longer to begin than the next turn of a loop.
        """
        activities = self.activities
        first_launch = np.flatnonzero(begins_run)
        cuts_wanted = np.diff(first_launch, append=len(begins_run)) - 1
        run = (np.cumsum(begins_run) - 1)[latest]
        first_body = np.searchsorted(run, run)
        pause = activities.start[bodies] - np.roll(np.maximum.accumulate(activities.end[bodies]), 1)
        pause[activities.graph[bodies] != np.roll(activities.graph[bodies], 1)] = _LONGEST_PAUSE
        is_first = first_body == all_rows(len(bodies))
        # The run's first body has no pause, and sorts last.
        rank = scattered(all_rows(len(bodies)), order_by(run, is_first, -pause), len(bodies)) - first_body
        cuts = np.cumsum((rank < cuts_wanted[run]) & ~is_first)
        place: Rows = np.minimum(first_launch[run] + cuts - cuts[first_body], latest)
        return place

    def _placed_around_nodes(self, launches: Rows, bodies: Rows, latest: Rows, begins_run: Mask) -> Rows:
        """Return the place of each body's launch, for a graph that has other nodes too.

        A body between the other nodes of two launches ends the first, unless its node is seen only ahead of them,
        and to begin a run.
        """
        node = self.activities.graph_node[bodies]
        is_ahead = self.activities.start[bodies] < self.work_start[launches[latest]]
        leading_nodes = np.setdiff1d(node[is_ahead & begins_run[latest]], node[~is_ahead])
        place: Rows = latest - (is_ahead & ~begins_run[latest] & ~np.isin(node, leading_nodes))
        return place

"""Which range is named as the place of a problem."""

import pytest
from written_loops import Host, findings

import gpuwhy


@pytest.mark.parametrize(("range_length", "place"), [(800, "range forward"), (950, None)])
def test_a_range_that_fills_nearly_the_whole_step_is_no_place_in_it(range_length, place):
    """A step takes 1,000 µs."""
    host = Host()
    for _ in range(6):
        start = host.now
        host.launch(900)
        host.call("cudaMemGetInfo", 600)
        host.sync_stream()
        host.work(90)
        host.written.range("forward", (start, start + range_length))
    report = gpuwhy.report(host.written.trace())
    assert report.scope.steady_state
    assert {finding.kind: finding.where for finding in report.findings} == {"needless-sync": place}


def test_a_few_calls_elsewhere_do_not_decide_the_place():
    host = Host()
    for name in ["edge", *["middle"] * 10, "edge"]:
        start = host.now
        host.launch(20)
        host.sync_stream()
        host.written.range(name, (start, host.now))
    host.launch(20)
    assert findings(host.finish())["needless-sync"].where == "range middle"

"""Which launches a graph would replace, when that is proposed, and what the graph's nodes cost."""

import pytest
from written_loops import Host, findings, predicted

import gpuwhy


@pytest.mark.parametrize(("in_a_row", "not_found"), [(2, ("launch-bound",)), (3, ())])
def test_a_graph_needs_several_launches_between_two_waits(in_a_row, not_found):
    host = Host()
    for _ in range(5):
        for _ in range(in_a_row):
            host.launch(1)
        host.sync_stream()
    assert gpuwhy.whatif(host.finish(), fix="launch-bound", range="work").not_found == not_found


@pytest.mark.parametrize(("awaited", "kinds"), [(8, []), (12, ["launch-bound"])])
def test_the_gpu_must_have_waited_for_a_good_share_of_the_launches(awaited, kinds):
    """The rest of the 40 launches queue up behind a long kernel."""
    host = Host()
    for _ in range(awaited):
        host.launch(1)
    host.launch(200)
    for _ in range(39 - awaited):
        host.launch(1)
    assert list(findings(host.finish())) == kinds


def test_the_range_of_a_graphs_time_allows_for_the_gaps_between_its_nodes():
    host = Host()
    for _ in range(101):
        host.launch(1)
    # The kernels take 101 µs, and the launch and the wait 15. Each of 100 gaps adds 0 to 0.5 µs. Noise is 2.5 µs.
    assert predicted(host.finish(), "launch-bound") == pytest.approx((113.5, 126, 168.5), abs=0.5)

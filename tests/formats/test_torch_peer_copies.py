"""Peer copies, for which Kineto writes three devices and three contexts."""

import json
from pathlib import Path

from asking import rows
from samples import event


def test_a_peer_copy_runs_in_its_own_stream_and_names_both_ends():
    devices = {"fromDevice": 2, "inDevice": 1, "toDevice": 3}
    contexts = {"fromContext": 12, "inContext": 11, "toContext": 13}
    events = [
        event("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 1000, 10, device=1, context=11, stream=7),
        event("gpu_memcpy", "Memcpy PtoP (Device -> Device)", 1020, 10, stream=7, **devices, **contexts),
    ]
    Path("trace.json").write_text(json.dumps(events))
    columns = ("direction", "device", "context", "stream", "source_device", "target_device")
    assert rows("activities", *columns, file="trace.json") == [
        ("upload", 1, 11, 7, None, None),
        ("peer", 1, 11, 7, 2, 3),
    ]

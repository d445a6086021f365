"""The record of an event that a wait for it binds to."""

import numpy as np

from gpuwhy.columns.arrays import group_ids, last_at_or_before, null_where
from gpuwhy.columns.types import NULL, Rows
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.calls import Calls

RECORDS = (Role.EVENT_RECORD, Role.CONTEXT_RECORD)


def latest_records(calls: Calls, records: Rows, waits: Rows) -> Rows:
    """Return for each waiting call the place among `records` of its event's latest record at that time, or NULL."""
    both = np.concatenate([records, waits])
    recorded_event, awaited_event = np.split(group_ids(calls.process[both], calls.event[both]), [len(records)])
    return null_where(calls.event[waits] == NULL, last_at_or_before(recorded_event, records, awaited_event, waits))

"""Small loops, written out, and ways to ask what is found in them. Times are microseconds.

The questions are about one range, "work", so that the search for steps has no part in their answers.
"""

from written import FREE, Written

import gpuwhy

LAUNCH = 5  # A launch call takes this long.
LATENCY = 2  # On an idle GPU, a kernel starts this long after its call returns.
GAP = 1  # A queued kernel starts this long after the one before it.
RETURN = 3  # A sync returns this long after the work that it waits for.


class Host:
    """A host is one thread that writes its calls one after another, along with the GPU work that they cause."""

    def __init__(self):
        self.written = Written()
        self.now = 0
        self._done = {}

    def work(self, length):
        self.now += length

    def call(self, function, length=LAUNCH, **columns):
        self.written.call(function, self._spend(length), **columns)

    def launch(self, length, stream=FREE, call_length=LAUNCH):
        called = self._spend(call_length)
        self.written.kernel("kernel", called, self._queue(stream, length), stream)

    def copy(self, length, direction, size):
        """Copy pinned memory asynchronously."""
        called = self._spend(LAUNCH)
        self.written.copy("cudaMemcpyAsync", called, self._queue(FREE, length), direction, size=size)

    def sync_stream(self):
        self._wait("cudaStreamSynchronize", self._done[FREE], stream=FREE)

    def sync_device(self):
        self._wait("cudaDeviceSynchronize", max(self._done.values()))

    def finish(self, **origin):
        """Wait for the GPU, close the range, and return the trace."""
        self.sync_device()
        self.written.range("work", (0, self.now))
        return self.written.trace(**origin)

    def _spend(self, length):
        self.now += length
        return self.now - length, self.now

    def _queue(self, stream, length):
        start = max(self.now + LATENCY, self._done.get(stream, 0) + GAP)
        self._done[stream] = start + length
        return start, start + length

    def _wait(self, function, done, **columns):
        self.call(function, max(done - self.now, 0) + RETURN, **columns)


def findings(trace):
    """Return by kind the findings that are listed as worth fixing."""
    return {one.kind: one for one in gpuwhy.report(trace, range="work").findings if not one.is_minor}


def predicted(trace, kind, **options):
    """Return the low end, the likely time and the high end of the prediction for a fix."""
    result = gpuwhy.whatif(trace, fix=kind, range="work", **options)
    return result.low_ns / 1000, result.predicted_ns / 1000, result.high_ns / 1000

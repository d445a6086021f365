"""What a test's program calls in place of CUDA. Times are microseconds from its start."""

import ctypes
import os
import time

NONE = 0xFFFFFFFF
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
StreamCallback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
cupti = ctypes.CDLL(os.environ["FAKE_CUPTI"])
_zero = time.clock_gettime_ns(int(os.environ.get("FAKE_CUPTI_CLOCK", time.CLOCK_REALTIME)))
wide = ctypes.c_uint64


def at(microseconds):
    return wide(_zero + 1000 * microseconds)


def call(name, start, end, correlation):
    cupti.FakeCall(name.encode(), at(start), at(end), correlation)


def kernel(name, launched, start, end, correlation, stream=7):
    call("cudaLaunchKernel", launched, launched + 5, correlation)
    cupti.FakeKernel(name.encode(), at(start), at(end), correlation, stream, wide(0))


def wait_for_spool(text):
    """Until the recorder's timer has written it."""
    folder, deadline = os.environ["GPUWHY_SPOOL"], time.monotonic() + 30
    while time.monotonic() < deadline:
        for name in os.listdir(folder):
            with open(os.path.join(folder, name), "rb") as spool:
                if text.encode() in spool.read():
                    return time.sleep(0.1)
        time.sleep(0.02)
    raise TimeoutError(text)

"""The program that `gpuwhy demo` records: a training loop in miniature, with the two most common mistakes."""

import ctypes
import time

from gpuwhy.recording.machine.driver import Driver, spin_kernel

STEPS = 20
BATCH_BYTES = 8 << 20


def prepare_batch() -> None:
    """Keep the CPU busy for 2 ms, as a data loader would."""
    finish = time.perf_counter() + 0.002
    while time.perf_counter() < finish:
        pass


def main() -> None:
    cuda = Driver()
    cuda.use_first_device()
    lengths = {"forward": 1_200_000, "backward": 2_300_000, "update": 300_000}
    launches = [cuda.launcher(cuda.kernel(name, spin_kernel(name)), ns) for name, ns in lengths.items()]
    batch = ctypes.create_string_buffer(b"\1" * BATCH_BYTES)
    loss = ctypes.c_float()
    on_device = cuda.device_memory(BATCH_BYTES)
    for _ in range(STEPS):
        prepare_batch()
        # The first mistake is to copy from pageable memory.
        cuda.call("cuMemcpyHtoDAsync_v2", on_device, batch, ctypes.c_size_t(BATCH_BYTES), None)
        for launch in launches:
            launch()
        # The second is to read the loss in every step.
        cuda.call("cuMemcpyDtoH_v2", ctypes.byref(loss), on_device, ctypes.c_size_t(4))


if __name__ == "__main__":
    main()

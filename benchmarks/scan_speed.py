"""Times `gpuwhy scan` and `cuobjdump -sass` on the same device code, and gpuwhy's memory on four times as much.

python benchmarks/scan_speed.py [--megabytes 50]

It needs nvcc, cuobjdump and nvdisasm, which `make test` installs, and no GPU.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import cost_of

from gpuwhy.binary.cuobjdump import find_tool

KERNEL = """
#include <cuda_pipeline.h>
template <int N> __global__ void tiled(const float* in, float* out) {
  __shared__ float tile[256];
  float total = 0;
#pragma unroll
  for (int step = 0; step < 60; step++) {
    if (N %% 2) __pipeline_memcpy_async(tile + threadIdx.x, in + step * N + threadIdx.x, 4);
    else tile[threadIdx.x] = in[step * N + threadIdx.x];
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    for (int k = 0; k < 8; k++) total = total * tile[(threadIdx.x + k * N) %% 256] + N;
  }
  out[threadIdx.x] = total;
}
void* kernels[] = {%s};
"""
KERNELS = 100
NAME = b"5tiled"


def write_library(folder, megabytes, name):
    """One compiled fatbin many times over, with its kernels renamed each time so that none repeats."""
    source, fatbin = folder / "kernels.cu", folder / "kernels.fatbin"
    if not fatbin.exists():
        source.write_text(KERNEL % ", ".join(f"(void*)tiled<{number}>" for number in range(1, KERNELS + 1)))
        subprocess.run(
            [find_tool("nvcc"), "-fatbin", "-gencode=arch=compute_90,code=sm_90", source, "-o", fatbin], check=True
        )
    one = fatbin.read_bytes()
    copies = -(-megabytes * 10**6 // len(one))
    (folder / "all").write_bytes(b"".join(one.replace(NAME, b"5t%04d" % number) for number in range(copies)))
    assembly = f'.section .nv_fatbin,"a"\n.balign 8\n.incbin "{folder / "all"}"\n'
    subprocess.run(["as", "-o", folder / name], input=assembly, text=True, check=True)
    return folder / name, copies, len(one)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=50)
    megabytes = parser.parse_args().megabytes
    os.environ["NVDISASM_PATH"] = os.path.dirname(find_tool("nvdisasm"))
    with tempfile.TemporaryDirectory() as scratch:
        for factor in (1, 4):
            file, images, size = write_library(Path(scratch), factor * megabytes, "kernels.o")
            runs = [cost_of(sys.executable, "-m", "gpuwhy", "scan", file) for _ in range(5)]
            seconds, memory = (statistics.median(column) for column in zip(*runs, strict=True))
            print(f"{images} images of {size / 1e6:.1f} MB, {images * KERNELS} kernels")
            print(f"  gpuwhy scan      {seconds:6.2f} s  {memory / 1e6:4.0f} MB")
            if factor == 1:
                theirs, memory = cost_of(find_tool("cuobjdump"), "-sass", file)
                print(
                    f"  cuobjdump -sass  {theirs:6.2f} s  {memory / 1e6:4.0f} MB  {theirs / seconds:.0f} times as long"
                )


if __name__ == "__main__":
    main()

"""One matrix multiply: with 3 stages, with 1, and through tensor descriptors. Then cuBLAS's, and one from NVRTC."""

import cupy
import torch
import triton
import triton.language as tl

SIZE, TILE = 1024, 64


@triton.jit
def _product(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    rows, columns = tl.program_id(0) * tile + tl.arange(0, tile), tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for first in range(0, size, tile):
        inner = first + tl.arange(0, tile)
        total += tl.dot(tl.load(a + rows[:, None] * size + inner), tl.load(b + inner[:, None] * size + columns))
    tl.store(c + rows[:, None] * size + columns, total.to(tl.float16))


@triton.jit
def three_stages(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    _product(a, b, c, size, tile)


@triton.jit
def one_stage(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    _product(a, b, c, size, tile)


@triton.jit
def either(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    _product(a, b, c, size, tile)


@triton.jit
def descriptors(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [size, size], [size, 1], [tile, tile])
    right = tl.make_tensor_descriptor(b, [size, size], [size, 1], [tile, tile])
    result = tl.make_tensor_descriptor(c, [size, size], [size, 1], [tile, tile])
    row, column, total = tl.program_id(0) * tile, tl.program_id(1) * tile, tl.zeros((tile, tile), tl.float32)
    for first in range(0, size, tile):
        total += tl.dot(left.load([row, first]), right.load([first, column]))
    result.store([row, column], total.to(tl.float16))


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
a, b = (torch.randn(SIZE, SIZE).half().to("cuda", non_blocking=True) for _ in range(2))
for kernel, stages in ((three_stages, 3), (one_stage, 1), (descriptors, 3), (either, 1), (either, 3)):
    c = torch.empty_like(a)
    kernel[SIZE // TILE, SIZE // TILE](a, b, c, SIZE, TILE, num_stages=stages)
    torch.testing.assert_close(c, a @ b, atol=0.2, rtol=0.01)
cupy.RawKernel('extern "C" __global__ void from_nvrtc() {}', "from_nvrtc")((1,), (1,), ())
cupy.cuda.Device().synchronize()

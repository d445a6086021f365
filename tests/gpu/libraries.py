"""A small computation in each library. Prints its result, which recording must not change."""

import sys


def pytorch():
    import torch

    class Checked(torch.autograd.Function):
        @staticmethod
        def forward(_, x):
            return x.clone()

        @staticmethod
        def backward(_, gradient):
            return gradient * gradient.sum().item()  # line: backward

    x = torch.arange(8.0, device="cuda", requires_grad=True)
    for batch in torch.utils.data.DataLoader(torch.ones(4, 8), num_workers=2, pin_memory=True):
        with torch.profiler.record_function("update"):
            (Checked.apply(x) * batch.cuda()).sum().backward()
    graph, y = torch.cuda.CUDAGraph(), x.grad.clone()
    with torch.cuda.graph(graph):
        y.mul_(2).add_(1)
    graph.replay()
    return y.tolist()  # line: pytorch


def compiled():
    import torch

    return torch.compile(lambda x: (x * 2 + 1).relu())(torch.arange(8.0, device="cuda")).tolist()  # line: compiled


def triton():
    global tl
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def double(x):
        tl.store(x + tl.arange(0, 8), 2 * tl.load(x + tl.arange(0, 8)))

    double[1,](x := torch.arange(8.0, device="cuda"))
    return x.tolist()  # line: triton


def cupy():
    import cupy

    return (cupy.arange(8) * 2).tolist()  # line: cupy


def numba():
    global cuda
    import numpy

    numpy.row_stack = numpy.vstack  # some releases of numba-cuda use this name, which NumPy has removed
    from numba import cuda

    @cuda.jit
    def fill(x):
        x[cuda.grid(1)] = cuda.grid(1)

    fill[1, 8](x := cuda.device_array(8))
    return x.copy_to_host().tolist()  # line: numba


def jax():
    import jax

    return jax.jit(lambda x: x * 2)(jax.numpy.arange(8)).tolist()


def profiled():
    import torch

    x = torch.ones(8, device="cuda")
    with torch.profiler.profile():
        x.add_(1)
    return [x.add_(1).sum().item() for _ in range(30)]


if __name__ == "__main__":
    print(globals()[sys.argv[1]]())

// One NVTX range for each kind of wait. Each kernel is named for its part in that wait.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <thread>

__device__ void spin(long us) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < us * 1000ull);
}

__global__ void first(long us) { spin(us); }
__global__ void second(long us) { spin(us); }
__global__ void beside(long us) { spin(us); }

static int host_function_runs = 0;

static void rest(void*) {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  host_function_runs++;
}

template <typename Work>
static void scene(const char* name, Work work) {
  for (const char* range : {"warmup", name}) {
    nvtxRangePushA(range);
    work();
    cudaDeviceSynchronize();
    nvtxRangePop();
  }
}

int main() {
  const size_t bytes = 64 << 20;
  cudaStream_t a, b, blocking;
  cudaEvent_t fork, join;
  char *device, *pinned, pageable[4];
  cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
  cudaStreamCreate(&blocking);
  cudaEventCreateWithFlags(&fork, cudaEventDisableTiming);
  cudaEventCreateWithFlags(&join, cudaEventDisableTiming);
  cudaMalloc(&device, bytes);
  cudaMallocHost(&pinned, bytes);

  auto fork_and_join = [&] {
    first<<<1, 32, 0, a>>>(1000);
    cudaEventRecord(fork, a);
    cudaStreamWaitEvent(b, fork);
    beside<<<1, 32, 0, b>>>(2000);
    cudaMemsetAsync(device, 0, 1024, a);
    cudaEventRecord(join, b);
    cudaStreamWaitEvent(a, join);
    second<<<1, 32, 0, a>>>(100);
  };
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal);
  fork_and_join();
  cudaStreamEndCapture(a, &graph);
  cudaGraphInstantiate(&executable, graph, 0);

  scene("event", fork_and_join);
  scene("graph", [&] { cudaGraphLaunch(executable, a); });
  scene("copy", [&] {
    first<<<1, 32>>>(3000);
    cudaMemcpy(pageable, device, sizeof pageable, cudaMemcpyDeviceToHost);
  });
  scene("default stream", [&] {
    first<<<1, 32, 0, blocking>>>(2000);
    second<<<1, 32>>>(100);
  });
  scene("host function", [&] {
    first<<<1, 32, 0, a>>>(1000);
    cudaLaunchHostFunc(a, rest, nullptr);
    second<<<1, 32, 0, a>>>(100);
  });
  scene("callback", [&] {
    first<<<1, 32, 0, a>>>(1000);
    cudaStreamAddCallback(a, [](cudaStream_t, cudaError_t, void* data) { rest(data); }, nullptr, 0);
    second<<<1, 32, 0, a>>>(100);
  });
  scene("poll", [&] {
    first<<<1, 32, 0, a>>>(1000);
    cudaEventRecord(join, a);
    while (cudaEventQuery(join) == cudaErrorNotReady) std::this_thread::sleep_for(std::chrono::microseconds(20));
  });
  scene("engine", [&] {
    cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, a);
    cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, b);
  });
  scene("full device", [&] {
    first<<<4096, 1024, 0, a>>>(100);
    second<<<4096, 1024, 0, b>>>(100);
  });
  scene("per thread", [&] {
    first<<<1, 32, 0, cudaStreamPerThread>>>(1000);
    second<<<1, 32>>>(100);
  });
  scene("free", [&] {
    char* scratch;
    cudaMalloc(&scratch, bytes);
    first<<<1, 32, 0, a>>>(3000);
    cudaFree(scratch);
  });
  scene("queue", [&] {
    first<<<1, 32, 0, a>>>(30000);
    for (int i = 0; i < 1100; i++) second<<<1, 32, 0, a>>>(0);
  });
  cudaError_t status = cudaGetLastError();
  printf("%d host functions ran\n", host_function_runs);
  return status != cudaSuccess && status != cudaErrorNotReady;
}

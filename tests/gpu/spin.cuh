// Kernels that last as long as they are told, and the ranges that the tests ask about.
#pragma once

#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

#define EXPECT(expected, call) expect(expected, call, #call)
#define CHECK(call) expect(0, call, #call)

inline int failures = 0;

inline void expect(int expected, int result, const char* call) {
  if (result == expected) return;
  std::printf("%s gave %d\n", call, result);
  failures++;
}

__device__ void spin(long us) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < us * 1000ull);
}

// Each kernel is named for its part in a wait.
__global__ void first(long us) { spin(us); }
__global__ void second(long us) { spin(us); }
__global__ void beside(long us) { spin(us); }

template <typename Work>
void scene(const char* name, Work work) {
  for (const char* range : {"warmup", name}) {
    nvtxRangePushA(range);
    work();
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
  }
}

inline cudaStream_t new_stream() {
  cudaStream_t stream;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

inline cudaEvent_t new_event() {
  cudaEvent_t event;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return event;
}

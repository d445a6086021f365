// Runs some kernels, and then goes wrong in the way that its argument names.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <thread>

__device__ void spin(long us) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < us * 1000ull);
}

__global__ void early(long us) { spin(us); }
__global__ void slow(long us) { spin(us); }
template <typename T>
__global__ void later(T us) { spin(us); }

void launch_later(int count, int us) {
  for (int i = 0; i < count; i++) later<<<1, 32>>>(us);  // line: later
}

int main(int, char** argv) {
  std::string fault = argv[1];
  for (int i = 0; i < 20; i++) early<<<1, 32>>>(10);  // line: early
  launch_later(1, 1);
  slow<<<1, 32>>>(1);
  if (fault == "hang" || fault == "full_queue") {
    if (fault == "full_queue") usleep(500'000);
    slow<<<1, 32>>>(20'000'000);
    std::thread([] { sleep(3), kill(getpid(), SIGKILL); }).detach();
    launch_later(fault == "hang" ? 3 : 3000, 10);
  } else if (fault == "long") {
    slow<<<1, 32>>>(1'200'000);
    launch_later(1500, 500);
  } else if (fault == "windows") {
    for (int i = 0; i < 3; i++) {
      nvtxRangePushA("step"), cudaProfilerStart();
      launch_later(5, 1000);
      cudaProfilerStop(), nvtxRangePop();
      early<<<1, 32>>>(10);
    }
  } else if (fault == "server") {
    for (int i = 0; i < 3000; i++) launch_later(1, 10), cudaDeviceSynchronize(), usleep(1000);
  }
  cudaDeviceSynchronize();  // line: sync
  if (fault == "segfault" || fault == "_exit" || fault == "interrupt") sleep(1);
  if (fault == "segfault") raise(SIGSEGV);
  if (fault == "interrupt") signal(SIGINT, SIG_DFL), raise(SIGINT);
  if (fault == "_exit") _exit(4);
}

// What the CUDA scenes share: options, stand-in kernels and the timed passes.
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                         \
  do {                                                                      \
    int status = (int)(call);                                               \
    if (status) {                                                           \
      fprintf(stderr, "line %d: %s gave %d\n", __LINE__, #call, status);    \
      exit(1);                                                              \
    }                                                                       \
  } while (0)

static std::string variant;
static std::map<std::string, long> options;

static long option(const char* name, long fallback) {
  return options.count(name) ? options[name] : fallback;
}

static double now_us() {
  using namespace std::chrono;
  return duration<double, std::micro>(steady_clock::now().time_since_epoch()).count();
}

static void host_work(long us) {
  for (double end = now_us() + us; now_us() < end;) {}
}

__device__ void spin_us(long us) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < us * 1000ull);
}

// One block each, so that kernels in different streams can run side by side.
__global__ void compute(long us) { spin_us(us); }
__global__ void side_branch(long us) { spin_us(us); }
__global__ void main_branch(long us) { spin_us(us); }
__global__ void join_branches(long us) { spin_us(us); }
__global__ void bookkeeping(long us) { spin_us(us); }
__global__ void tiny(float* x) { x[threadIdx.x] += 1; }

// Fills the device, so that two of these gain nothing from running side by side.
__global__ void iterate(float* x, size_t n, int rounds) {
  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  for (int r = 0; r < rounds; r++) v = v * 0.999f + 0.5f;
  x[i] = v;
}

static void launch_iterate(void* x, size_t bytes, int rounds, cudaStream_t s) {
  size_t n = bytes / sizeof(float);
  iterate<<<(n + 255) / 256, 256, 0, s>>>((float*)x, n, rounds);
}

static cudaStream_t new_stream(unsigned flags = cudaStreamDefault) {
  cudaStream_t s;
  CHECK(cudaStreamCreateWithFlags(&s, flags));
  return s;
}

static cudaEvent_t new_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t e;
  CHECK(cudaEventCreateWithFlags(&e, flags));
  return e;
}

static char* device_bytes(size_t n) {
  char* p;
  CHECK(cudaMalloc(&p, n));
  return p;
}

static char* host_bytes(size_t n, bool pinned) {
  char* p;
  if (pinned) CHECK(cudaMallocHost(&p, n));
  else p = (char*)malloc(n);
  return (char*)memset(p, 1, n);
}

static double timed(const std::function<void()>& pass, const char* name) {
  nvtxRangePushA(name);
  double start = now_us();
  pass();
  CHECK(cudaDeviceSynchronize());
  double time = now_us() - start;
  nvtxRangePop();
  return time;
}

// For turns.py, which lets many processes take turns: a byte on one pipe asks for a pass, and the other gets its time.
static void take_turns(const std::function<void()>& pass, const std::string& pipes) {
  timed(pass, "warmup");
  FILE *asked = fopen((pipes + ".asked").c_str(), "r"), *done = fopen((pipes + ".done").c_str(), "w");
  for (double result = getpid(); fprintf(done, "%f\n", result), fflush(done), fgetc(asked) != EOF;) {
    timed(pass, "warmup");
    result = timed(pass, "work");
  }
}

static void measure(const std::function<void()>& pass) {
  if (const char* pipes = getenv("SCENE_TURNS")) return take_turns(pass, pipes);
  std::vector<double> times;
  for (int i = -1; i < option("passes", 5); i++) {
    double time = timed(pass, i < 0 ? "warmup" : "work");
    if (i >= 0) times.push_back(time);
  }
  CHECK(cudaGetLastError());
  std::sort(times.begin(), times.end());
  printf("median_us %.1f\n", times[times.size() / 2]);
}

static int run(const std::map<std::string, void (*)()>& scenes, int argc, char** argv) {
  if (argc < 3 || !scenes.count(argv[1])) {
    fprintf(stderr, "usage: %s SCENE VARIANT [name=value ...]\n", argv[0]);
    return 2;
  }
  variant = argv[2];
  for (int i = 3; i < argc; i++)
    if (char* equals = strchr(argv[i], '=')) options[std::string(argv[i], equals)] = atol(equals + 1);
  scenes.at(argv[1])();
  return 0;
}

// One NVTX range for each way in which contexts and cooperative launches order work.
#include <cuda.h>

#include "spin.cuh"

struct Green {
  CUgreenCtx handle;
  CUcontext context;
  CUstream a, b;
};

static Green new_green(CUdevResource* multiprocessors) {
  Green green;
  CUdevResourceDesc description;
  CHECK(cuDevResourceGenerateDesc(&description, multiprocessors, 1));
  CHECK(cuGreenCtxCreate(&green.handle, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(cuGreenCtxStreamCreate(&green.a, green.handle, CU_STREAM_NON_BLOCKING, 0));
  CHECK(cuGreenCtxStreamCreate(&green.b, green.handle, CU_STREAM_NON_BLOCKING, 0));
  return green;
}

int main() {
  cudaStream_t plain = new_stream(), other = new_stream();
  cudaEvent_t done = new_event();
  CUcontext primary;
  CUdevResource device, parts[2];
  unsigned count = 2;
  CHECK(cuCtxGetCurrent(&primary));
  CHECK(cuDeviceGetDevResource(0, &device, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevSmResourceSplitByCount(parts, &count, &device, nullptr, 0, 16));
  Green left = new_green(&parts[0]), right = new_green(&parts[1]);

  scene("green record", [&] {
    first<<<1, 32, 0, left.a>>>(2000);
    beside<<<1, 32, 0, left.b>>>(1000);
    CHECK(cuGreenCtxRecordEvent(left.handle, done));
    CHECK(cuStreamWaitEvent(right.a, done, 0));
    second<<<1, 32, 0, right.a>>>(100);
  });
  scene("green wait", [&] {
    first<<<1, 32, 0, plain>>>(2000);
    CHECK(cudaEventRecord(done, plain));
    CHECK(cuGreenCtxWaitEvent(right.handle, done));
    beside<<<1, 32, 0, left.a>>>(100);
    second<<<1, 32, 0, right.b>>>(100);
  });
  scene("primary record", [&] {
    first<<<1, 32, 0, left.a>>>(2000);
    CHECK(cuCtxRecordEvent(primary, done));
    CHECK(cudaEventSynchronize(done));
  });
  scene("primary wait", [&] {
    first<<<1, 32, 0, plain>>>(2000);
    CHECK(cudaEventRecord(done, plain));
    CHECK(cuCtxWaitEvent(primary, done));
    second<<<1, 32, 0, right.a>>>(100);
  });
  scene("primary sync", [&] {
    beside<<<1, 32, 0, plain>>>(1000);
    first<<<1, 32, 0, left.a>>>(2000);
  });
  scene("partition", [&] {
    first<<<32, 1024, 0, left.a>>>(2000);
    beside<<<32, 1024, 0, right.a>>>(2500);
    second<<<32, 1024, 0, left.b>>>(1000);
  });
  int blocks_each;
  CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, second, 512, 0));
  const unsigned all_blocks = blocks_each * device.sm.smCount;
  auto cooperative = [&](unsigned blocks) {
    long us = 100;
    void* arguments[] = {&us};
    first<<<1, 32, 0, other>>>(2000);
    CHECK(cudaLaunchCooperativeKernel(second, blocks, 512, arguments, 0, plain));
  };
  scene("cooperative", [&] { cooperative(all_blocks); });
  scene("small cooperative", [&] { cooperative(1); });
  scene("cooperative attribute", [&] {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t configuration{all_blocks, 512, 0, plain, &attribute, 1};
    first<<<1, 32, 0, other>>>(2000);
    CHECK(cudaLaunchKernelEx(&configuration, second, 100L));
  });
  CHECK(cuCtxFromGreenCtx(&left.context, left.handle));
  scene("green sync", [&] {
    beside<<<1, 32, 0, right.a>>>(3000);
    CHECK(cuCtxPushCurrent(left.context));
    first<<<1, 32>>>(1000);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxPopCurrent(nullptr));
  });
#if CUDA_VERSION >= 13000
  scene("named sync", [&] {
    beside<<<1, 32, 0, plain>>>(3000);
    first<<<1, 32, 0, left.a>>>(1000);
    CHECK(cuCtxSynchronize_v2(left.context));
  });
#endif
  return failures;
}

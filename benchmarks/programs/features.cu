// Scenes on CUDA's less common features. Built and run as scenes.cu is. Variants: slow, fixed.
#include <cooperative_groups.h>

#include "harness.cuh"

static bool slow() { return variant == "slow"; }

// A pool gives its memory back at every sync. Fixed: its release threshold is raised.
// The sync is the stream's, or with sync=1 an event's, or with sync=2 the device's.
static void pool() {
  size_t bytes = option("mb", 128) << 20;
  cudaMemPool_t memory;
  CHECK(cudaDeviceGetDefaultMemPool(&memory, 0));
  uint64_t keep = slow() ? 0 : ~0ull;
  CHECK(cudaMemPoolSetAttribute(memory, cudaMemPoolAttrReleaseThreshold, &keep));
  cudaStream_t s = new_stream();
  cudaEvent_t done = new_event();
  long sync = option("sync", 0);
  measure([&] {
    for (int i = 0; i < option("steps", 20); i++) {
      void* x;
      CHECK(cudaMallocAsync(&x, bytes, s));
      launch_iterate(x, bytes, option("rounds", 400), s);
      CHECK(cudaFreeAsync(x, s));
      if (sync == 0) CHECK(cudaStreamSynchronize(s));
      if (sync == 1) CHECK(cudaEventRecord(done, s) || cudaEventSynchronize(done));
      if (sync == 2) CHECK(cudaDeviceSynchronize());
    }
  });
}

// Memory is mapped and unmapped at every step. Fixed: once.
static void mapping() {
  size_t bytes = (option("mb", 128) + 1) / 2 << 21;  // Memory is mapped in pages of 2 MiB.
  cudaStream_t s = new_stream();
  CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr address;
  CUmemGenericAllocationHandle handle;
  CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  auto map = [&] {
    CHECK(cuMemCreate(&handle, bytes, &kind, 0));
    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    CHECK(cuMemSetAccess(address, bytes, &access, 1));
  };
  if (!slow()) map();
  measure([&] {
    for (int i = 0; i < option("steps", 20); i++) {
      if (slow()) map();
      launch_iterate((void*)address, bytes, option("rounds", 400), s);
      CHECK(cudaStreamSynchronize(s));
      if (slow()) CHECK(cuMemUnmap(address, bytes) || cuMemRelease(handle));
    }
  });
}

// One call uploads several pageable buffers. Fixed: they are pinned.
static void batch() {
  size_t parts = option("parts", 8), bytes = option("mb", 4) << 20, first = 0;
  std::vector<void*> to, from;
  std::vector<size_t> sizes(parts, bytes);
  for (size_t i = 0; i < parts; i++) to.push_back(device_bytes(bytes)), from.push_back(host_bytes(bytes, !slow()));
  cudaMemcpyAttributes order{.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
  cudaStream_t s = new_stream();
  measure([&] {
    for (int i = 0; i < option("steps", 5); i++) {
      CHECK(cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), parts, &order, &first, 1, s));
      compute<<<1, 32, 0, s>>>(option("kernel_us", 1000));
      CHECK(cudaStreamSynchronize(s));
    }
  });
}

__global__ void count_down(cudaGraphConditionalHandle again, int* turn, int turns) {
  *turn = (*turn + 1) % turns;
  cudaGraphSetConditional(again, *turn != 0);
}

// A graph whose while node runs its body several times. Fixed: main_branch takes half the time.
static void while_graph() {
  int* turn = (int*)device_bytes(4);
  CHECK(cudaMemset(turn, 0, 4));
  cudaStream_t s = new_stream();
  cudaGraph_t graph;
  cudaGraphConditionalHandle again;
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphConditionalHandleCreate(&again, graph, 1, cudaGraphCondAssignDefault));
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  loop.conditional.handle = again, loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop));
  CHECK(cudaStreamBeginCaptureToGraph(s, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal));
  main_branch<<<1, 32, 0, s>>>(option("kernel_us", 400) / (slow() ? 1 : 2));
  count_down<<<1, 1, 0, s>>>(again, turn, option("turns", 6));
  CHECK(cudaStreamEndCapture(s, nullptr));
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  measure([&] {
    for (int i = 0; i < option("steps", 4); i++) {
      CHECK(cudaGraphLaunch(executable, s));
      bookkeeping<<<1, 32, 0, s>>>(100);
    }
  });
}

__global__ void together(long us) {
  spin_us(us);
  cooperative_groups::this_grid().sync();
}

// A cooperative launch waits for room on the whole device. Fixed: main_branch takes half the time.
static void cooperative() {
  cudaStream_t a = new_stream(cudaStreamNonBlocking), b = new_stream(cudaStreamNonBlocking);
  int multiprocessors;
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  cudaLaunchConfig_t config{dim3(multiprocessors * 2), dim3(1024), 0, b, &attribute, 1};
  measure([&] {
    for (int i = 0; i < option("steps", 5); i++) {
      main_branch<<<1, 32, 0, a>>>(option("kernel_us", 2000) / (slow() ? 1 : 2));
      CHECK(cudaLaunchKernelEx(&config, together, 500l));
      CHECK(cudaDeviceSynchronize());
    }
  });
}

int main(int argc, char** argv) {
  return run({{"pool", pool}, {"mapping", mapping}, {"batch", batch},
              {"while_graph", while_graph}, {"cooperative", cooperative}},
             argc, argv);
}

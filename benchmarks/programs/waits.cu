// Which calls wait for a running kernel? CUDA's documentation mostly says only that they may.
//
//   nvcc -O2 -arch=native -std=c++20 waits.cu -o waits -lcuda && ./waits
//
// Each call is made behind a kernel of 30 ms, once in the default stream and once in a non-blocking one.
#include "harness.cuh"

using Call = std::function<void()>;
constexpr size_t kBytes = 8 << 20;
static cudaStream_t stream;

// `prepare` makes what the call needs, and returns the call.
static void probe(const char* name, const std::function<Call()>& prepare) {
  printf("%-44s", name);
  static cudaStream_t non_blocking = new_stream(cudaStreamNonBlocking);
  for (cudaStream_t busy : {cudaStream_t{}, non_blocking}) {
    stream = busy;
    Call call = prepare();
    CHECK(cudaDeviceSynchronize());
    nvtxRangePushA(name);
    compute<<<1, 32, 0, stream>>>(30000);
    double start = now_us();
    call();
    printf(" %9.0f us (status %d)", now_us() - start, cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
  }
  printf("\n");
}

static void* from_pool() {
  void* pointer;
  CHECK(cudaMallocAsync(&pointer, kBytes, stream));
  return pointer;
}

static cudaMemPool_t pool_with_spare_memory() {
  cudaMemPool_t pool;
  cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice, 0}};
  CHECK(cudaMemPoolCreate(&pool, &properties));
  uint64_t all = ~0ull;
  CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
  void* pointer;
  CHECK(cudaMallocFromPoolAsync(&pointer, kBytes, pool, stream) || cudaFreeAsync(pointer, stream));
  return pool;
}

struct Mapping {
  CUmemAllocationProp kind{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr address;
  CUmemGenericAllocationHandle handle;

  void step(int number) {
    if (number == 0) CHECK(cuMemAddressReserve(&address, kBytes, 0, 0, 0));
    if (number == 1) CHECK(cuMemCreate(&handle, kBytes, &kind, 0));
    if (number == 2) CHECK(cuMemMap(address, kBytes, 0, handle, 0));
    if (number == 3) CHECK(cuMemSetAccess(address, kBytes, &access, 1));
    if (number == 4) CHECK(cuMemUnmap(address, kBytes));
    if (number == 5) CHECK(cuMemRelease(handle));
    if (number == 6) CHECK(cuMemAddressFree(address, kBytes));
  }
};

static void probe_frees() {
  static cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  probe("cudaFree", [] { return [pointer = device_bytes(kBytes)] { cudaFree(pointer); }; });
  probe("cudaFree of null", [] { return [] { cudaFree(nullptr); }; });
  probe("cudaFree of a pool's memory", [] { return [pointer = from_pool()] { cudaFree(pointer); }; });
  probe("cudaFreeAsync", [] { return [pointer = from_pool()] { cudaFreeAsync(pointer, stream); }; });
  probe("cudaMallocAsync", [] { return [] { from_pool(); }; });
  probe("cudaMemPoolTrimTo", [] { return [pool = pool_with_spare_memory()] { cudaMemPoolTrimTo(pool, 0); }; });
  probe("cudaMemPoolDestroy", [] { return [pool = pool_with_spare_memory()] { cudaMemPoolDestroy(pool); }; });
  probe("cudaDeviceGraphMemTrim", [] { return [] { cudaDeviceGraphMemTrim(0); }; });
  probe("cudaFreeArray", [] {
    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &floats, 1024, 1024));
    return [=] { cudaFreeArray(array); };
  });
  probe("cudaFreeMipmappedArray", [] {
    cudaMipmappedArray_t array;
    CHECK(cudaMallocMipmappedArray(&array, &floats, make_cudaExtent(1024, 1024, 0), 3));
    return [=] { cudaFreeMipmappedArray(array); };
  });
  const char* steps[] = {"cuMemAddressReserve", "cuMemCreate",  "cuMemMap",        "cuMemSetAccess",
                         "cuMemUnmap",          "cuMemRelease", "cuMemAddressFree"};
  for (int number = 0; number < 7; number++)
    probe(steps[number], [=] {
      Mapping mapping;
      for (int earlier = 0; earlier < number; earlier++) mapping.step(earlier);
      return [=]() mutable { mapping.step(number); };
    });
}

static void probe_memsets() {
  probe("cudaMemset", [] { return [pointer = device_bytes(kBytes)] { cudaMemset(pointer, 0, kBytes); }; });
  probe("cudaMemset, pinned", [] { return [pointer = host_bytes(kBytes, true)] { cudaMemset(pointer, 0, kBytes); }; });
  probe("cudaMemsetAsync, pinned",
        [] { return [pointer = host_bytes(kBytes, true)] { cudaMemsetAsync(pointer, 0, kBytes, stream); }; });
}

static void probe_batch(const char* name, bool is_upload, bool is_pinned, size_t bytes, cudaMemcpySrcAccessOrder order) {
  probe(name, [=] {
    if (!stream) stream = new_stream();  // A batch cannot go into the legacy stream.
    std::vector<void*> to, from;
    for (int part = 0; part < 4; part++) {
      to.push_back(device_bytes(bytes));
      from.push_back(host_bytes(bytes, is_pinned));
    }
    if (!is_upload) to.swap(from);
    return [=] {
      std::vector<size_t> sizes(to.size(), bytes);
      cudaMemcpyAttributes attributes{.srcAccessOrder = order};
      size_t first = 0;
      cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), to.size(), &attributes, &first, 1, stream);
    };
  });
}

int main() {
  compute<<<1, 32>>>(1);
  printf("%-44s %23s %23s\n", "Behind a kernel of 30,000 us in", "a blocking stream", "a non-blocking stream");
  probe_frees();
  probe_memsets();
  probe_batch("batch up, pinned", true, true, kBytes, cudaMemcpySrcAccessOrderStream);
  probe_batch("batch up, pageable", true, false, kBytes, cudaMemcpySrcAccessOrderStream);
  probe_batch("batch up, pageable, 4 KB", true, false, 4096, cudaMemcpySrcAccessOrderStream);
  probe_batch("batch up, pageable, read during the call", true, false, kBytes, cudaMemcpySrcAccessOrderDuringApiCall);
  probe_batch("batch up, pageable, read at any time", true, false, kBytes, cudaMemcpySrcAccessOrderAny);
  probe_batch("batch down, pinned", false, true, kBytes, cudaMemcpySrcAccessOrderStream);
  probe_batch("batch down, pageable", false, false, kBytes, cudaMemcpySrcAccessOrderStream);
  probe("cudaDeviceSetLimit", [] { return [] { static size_t stack = 2048; cudaDeviceSetLimit(cudaLimitStackSize, stack *= 2); }; });
  probe("cudaDeviceSetCacheConfig", [] { return [] { cudaDeviceSetCacheConfig(cudaFuncCachePreferL1); }; });
  probe("cudaMemGetInfo", [] { return [] { size_t free, total; cudaMemGetInfo(&free, &total); }; });
}

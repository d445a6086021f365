// One NVTX range for each of the less common calls that copy or allocate.
#include <cuda.h>

#include "spin.cuh"

int main() {
  constexpr size_t kBytes = 4 << 20, kParts = 4;
  cudaStream_t a = new_stream(), b = new_stream();
  void *device[kParts], *pinned[kParts];
  size_t sizes[kParts], first_part = 0;
  for (size_t i = 0; i < kParts; i++) {
    sizes[i] = kBytes;
    CHECK(cudaMalloc(&device[i], kBytes));
    CHECK(cudaMallocHost(&pinned[i], kBytes));
  }
  scene("batch", [&] {
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    first<<<1, 32, 0, a>>>(1000);
    CHECK(cudaMemcpyBatchAsync(device, pinned, sizes, kParts, &attributes, &first_part, 1, a));
    second<<<1, 32, 0, a>>>(100);
  });
  scene("batch of boxes", [&] {
    cudaMemcpy3DBatchOp copies[kParts] = {};
    for (size_t i = 0; i < kParts; i++) {
      copies[i].src.type = copies[i].dst.type = cudaMemcpyOperandTypePointer;
      copies[i].src.op.ptr.ptr = pinned[i];
      copies[i].dst.op.ptr.ptr = device[i];
      copies[i].extent = {kBytes, 1, 1};
      copies[i].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    }
    first<<<1, 32, 0, b>>>(1000);
    CHECK(cudaMemcpy3DBatchAsync(kParts, copies, 0, b));
    second<<<1, 32, 0, b>>>(100);
  });
  scene("peer", [&] {
    first<<<1, 32, 0, a>>>(1000);
    CHECK(cudaMemcpyPeerAsync(device[0], 0, device[1], 0, kBytes, a));
    second<<<1, 32, 0, a>>>(100);
  });
  scene("pool", [&] {
    void* scratch;
    CHECK(cudaMallocAsync(&scratch, kBytes, b));
    first<<<1, 32, 0, b>>>(1000);
    CHECK(cudaFreeAsync(scratch, b));
  });
  scene("mapping", [&] {
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    CHECK(cuMemAddressReserve(&address, kBytes, 0, 0, 0));
    CHECK(cuMemCreate(&handle, kBytes, &kind, 0));
    CHECK(cuMemMap(address, kBytes, 0, handle, 0));
    CHECK(cuMemSetAccess(address, kBytes, &access, 1));
    first<<<1, 32, 0, a>>>(1000);
    CHECK(cuMemUnmap(address, kBytes));
    CHECK(cuMemRelease(handle));
    CHECK(cuMemAddressFree(address, kBytes));
  });
  return failures;
}

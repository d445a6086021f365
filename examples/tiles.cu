// Three ways to fill shared memory, of which one is asynchronous.
#include <cuda/pipeline>

template <typename T>
__device__ void through_pipeline(const T* in, T* out) {
  __shared__ T tile[256];
  auto pipeline = cuda::make_pipeline();
  pipeline.producer_acquire();
  cuda::memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], sizeof(T), pipeline);
  pipeline.producer_commit();
  pipeline.consumer_wait();
  __syncthreads();
  out[threadIdx.x] = tile[255 - threadIdx.x];
}

__global__ void floats(const float* in, float* out) { through_pipeline(in, out); }
__global__ void bytes(const char* in, char* out) { through_pipeline(in, out); }

__global__ void by_hand(const float* in, float* out) {
  __shared__ float tile[256];
  tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[255 - threadIdx.x];
}

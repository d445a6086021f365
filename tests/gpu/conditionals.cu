// One NVTX range for each kind of conditional graph node. `first` runs in the bodies, and `second` after them.
#include <functional>
#include <vector>

#include "spin.cuh"

__device__ int turn = 0;

__global__ void choose(cudaGraphConditionalHandle handle, int branch) { cudaGraphSetConditional(handle, branch); }

__global__ void count_down(cudaGraphConditionalHandle handle, int turns) {
  turn = (turn + 1) % turns;
  cudaGraphSetConditional(handle, turn != 0);
}

using Handle = cudaGraphConditionalHandle;
using Work = std::function<void(cudaStream_t)>;
using Body = std::function<void(cudaStream_t, Handle)>;

// Adds a conditional node to the graph that `stream` captures. Each body is a capture nested in that one.
static void conditional(cudaStream_t stream, cudaGraphConditionalNodeType type, int branch, std::vector<Body> bodies) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph;
  Handle handle;
  const cudaGraphNode_t* before;
  size_t count;
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
  CHECK(cudaGraphConditionalHandleCreate(&handle, graph, 1, cudaGraphCondAssignDefault));
  if (type != cudaGraphCondTypeWhile) choose<<<1, 1, 0, stream>>>(handle, branch);
  CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &before, nullptr, &count));
  cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
  parameters.conditional.handle = handle;
  parameters.conditional.type = type;
  parameters.conditional.size = bodies.size();
  cudaGraphNode_t node;
  CHECK(cudaGraphAddNode(&node, graph, before, nullptr, count, &parameters));
  CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
  for (size_t i = 0; i < bodies.size(); i++) {
    cudaStream_t inner = new_stream();
    cudaGraph_t body = parameters.conditional.phGraph_out[i];
    CHECK(cudaStreamBeginCaptureToGraph(inner, body, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
    bodies[i](inner, handle);
    CHECK(cudaStreamEndCapture(inner, nullptr));
  }
}

static cudaGraphExec_t captured(Work work) {
  cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  work(stream);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph, 0));
  return executable;
}

static Body lasting(long us) {
  return [=](cudaStream_t stream, Handle) { first<<<1, 32, 0, stream>>>(us); };
}

static void loop(cudaStream_t stream, Body body) {
  Body counted = [=](cudaStream_t inner, Handle handle) {
    body(inner, handle);
    count_down<<<1, 1, 0, inner>>>(handle, 4);
  };
  conditional(stream, cudaGraphCondTypeWhile, 1, {counted});
}

int main() {
  cudaStream_t a = new_stream(), b = new_stream();
  char* device;
  CHECK(cudaMalloc(&device, 2 << 20));
  auto three_launches = [&](const char* name, Work work) {
    cudaGraphExec_t executable = captured(work);
    scene(name, [&] {
      for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(executable, a));
      second<<<1, 32, 0, a>>>(100);
    });
  };
  three_launches("if", [](cudaStream_t s) { conditional(s, cudaGraphCondTypeIf, 1, {lasting(1000)}); });
  three_launches("never", [](cudaStream_t s) { conditional(s, cudaGraphCondTypeIf, 0, {lasting(1000)}); });
  three_launches("else", [](cudaStream_t s) { conditional(s, cudaGraphCondTypeIf, 0, {lasting(9), lasting(1000)}); });
  three_launches("switch", [](cudaStream_t s) {
    conditional(s, cudaGraphCondTypeSwitch, 2, {lasting(9), lasting(9), lasting(1000)});
    second<<<1, 32, 0, s>>>(100);
  });
  three_launches("while", [](cudaStream_t s) { loop(s, lasting(250)); });
  three_launches("while between", [](cudaStream_t s) {
    beside<<<1, 32, 0, s>>>(100);
    loop(s, lasting(250));
    second<<<1, 32, 0, s>>>(100);
  });
  three_launches("while before", [](cudaStream_t s) {
    loop(s, lasting(250));
    second<<<1, 32, 0, s>>>(100);
  });
  three_launches("nested", [&](cudaStream_t s) {
    loop(s, [&](cudaStream_t inner, Handle) {
      CHECK(cudaMemsetAsync(device, 0, 1 << 20, inner));
      CHECK(cudaMemcpyAsync(device + (1 << 20), device, 1 << 20, cudaMemcpyDeviceToDevice, inner));
      conditional(inner, cudaGraphCondTypeIf, 1, {lasting(250)});
    });
  });
  cudaGraphExec_t looping = captured([](cudaStream_t s) { loop(s, lasting(250)); });
  cudaGraphExec_t branching = captured([](cudaStream_t s) { conditional(s, cudaGraphCondTypeIf, 1, {lasting(300)}); });
  scene("two streams", [&] {
    for (int i = 0; i < 3; i++) {
      CHECK(cudaGraphLaunch(looping, a));
      second<<<1, 32, 0, a>>>(100);
      CHECK(cudaGraphLaunch(branching, b));
      beside<<<1, 32, 0, b>>>(200);
    }
  });
  return failures;
}

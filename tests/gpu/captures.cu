// After or during each kind of capture, `second` waits for `first` through an event and then for a host function.
#include <thread>

#include "spin.cuh"

static int host_function_runs = 0;

static void count_run(void*) { host_function_runs++; }

int main() {
  cudaStream_t a = new_stream(), b = new_stream(), origin = new_stream(), forked = new_stream();
  cudaEvent_t done = new_event(), fork = new_event(), join = new_event();
  cudaGraph_t graph;
  auto begin = [&](cudaStream_t stream) { CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed)); };
  auto branch = [&] {
    CHECK(cudaEventRecord(fork, origin));
    CHECK(cudaStreamWaitEvent(forked, fork));
    beside<<<1, 32, 0, forked>>>(10);
    CHECK(cudaLaunchHostFunc(forked, count_run, nullptr));
  };
  auto real_work = [&] {
    first<<<1, 32, 0, a>>>(2000);
    CHECK(cudaEventRecord(done, a));
    CHECK(cudaStreamWaitEvent(b, done));
    second<<<1, 32, 0, b>>>(100);
    CHECK(cudaLaunchHostFunc(b, count_run, nullptr));
    CHECK(cudaStreamSynchronize(b));
  };

  scene("refused", [&] {
    EXPECT(cudaErrorStreamCaptureUnsupported, cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeRelaxed));
    real_work();
  });
  scene("invalidated", [&] {
    begin(origin);
    EXPECT(cudaErrorStreamCaptureUnsupported, cudaStreamSynchronize(origin));
    EXPECT(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(origin, &graph));
    real_work();
  });
  scene("unjoined", [&] {
    begin(origin);
    branch();
    EXPECT(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(origin, &graph));
    real_work();
  });
  scene("nested", [&] {
    begin(origin);
    begin(a);
    CHECK(cudaStreamEndCapture(a, &graph));
    EXPECT(cudaErrorIllegalState, cudaStreamEndCapture(a, &graph));
    branch();
    real_work();
    CHECK(cudaEventRecord(join, forked));
    CHECK(cudaStreamWaitEvent(origin, join));
    CHECK(cudaStreamEndCapture(origin, &graph));
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int i = 0; i < 3; i++) CHECK(cudaGraphLaunch(executable, origin));
  });
  scene("ended elsewhere", [&] {
    begin(origin);
    std::thread([&] { CHECK(cudaStreamEndCapture(origin, &graph)); }).join();
    real_work();
  });
  scene("wrong thread", [&] {
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeThreadLocal));
    std::thread([&] { EXPECT(cudaErrorStreamCaptureWrongThread, cudaStreamEndCapture(origin, &graph)); }).join();
    cudaStreamCaptureStatus status;
    CHECK(cudaStreamIsCapturing(origin, &status));
    EXPECT(cudaStreamCaptureStatusNone, status);
    real_work();
  });
  std::printf("%d host functions ran\n", host_function_runs);
  return failures;
}

// A CUPTI with no GPU behind it. The Fake* functions are what a test's program calls in place of CUDA.
#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

// Ids unlike the real ones, since the recorder must choose functions by name.
const std::vector<const char*> kRuntime = {nullptr,
                                           "cudaLaunchKernel_v7000",
                                           "cudaMemcpy_v3020",
                                           "cudaGetDevice_v3020",
                                           "cudaEventRecord_v3020",
                                           "cudaStreamWaitEvent_v3020",
                                           "cudaStreamSynchronize_v3020",
                                           "cudaLaunchHostFunc_v10000",
                                           "cudaGraphLaunch_v10000",
                                           "cudaMemsetAsync_v3020"};
const std::vector<const char*> kDriver = {nullptr,         "cuLaunchHostFunc",        "cuStreamAddCallback",
                                          "cuGraphLaunch", "cuStreamBeginCapture_v2", "cuStreamEndCapture"};
constexpr size_t kSlotBytes = 256;  // longer than any struct, as a newer release's records are

struct State {
  std::mutex mutex;
  std::set<int> kinds;
  std::set<std::pair<int, uint32_t>> callbacks;
  std::deque<std::string> pending, names;
  CUpti_CallbackFunc subscriber = nullptr;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  size_t dropped = 0;
};
State& state = *new State;

uint32_t Setting(const char* name, uint32_t otherwise) {
  const char* value = std::getenv(name);
  return value ? std::atoi(value) : otherwise;
}

uint32_t IdOf(const std::vector<const char*>& names, const char* name) {
  for (uint32_t id = 1; id < names.size(); id++) {
    if (!std::strncmp(names[id], name, std::strlen(name))) return id;
  }
  std::abort();
}

template <typename Record>
void Emit(CUpti_ActivityKind kind, Record record) {
  record.kind = kind;
  std::lock_guard lock(state.mutex);
  if (state.kinds.count(kind)) state.pending.emplace_back(reinterpret_cast<char*>(&record), sizeof record);
}

template <typename Record>
Record Placed(uint64_t start, uint64_t end, uint32_t correlation, uint32_t stream) {
  Record record{};
  record.start = start;
  record.end = end;
  record.correlationId = correlation;
  record.contextId = 1;
  record.streamId = stream;
  return record;
}

void Notify(CUpti_CallbackDomain domain, uint32_t id, const void* data) {
  if (state.callbacks.count({domain, id})) state.subscriber(nullptr, domain, id, data);
}

void CallDriver(const char* name, uint32_t correlation, const void* parameters) {
  CUresult result = CUDA_SUCCESS;
  for (auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    CUpti_CallbackData data{site, name, parameters, &result, nullptr, nullptr, 1, nullptr, correlation};
    Notify(CUPTI_CB_DOMAIN_DRIVER_API, IdOf(kDriver, name), &data);
  }
}

CUstream Handle(uintptr_t stream) { return reinterpret_cast<CUstream>(stream); }

}  // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = Setting("FAKE_CUPTI_VERSION", 130001);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult, const char** text) {
  *text = "CUPTI_ERROR_FAKE";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* now) {
  timespec time;
  clock_gettime(Setting("FAKE_CUPTI_CLOCK", CLOCK_REALTIME), &time);
  *now = time.tv_sec * 1'000'000'000ull + time.tv_nsec;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void*) {
  state.subscriber = callback;
  return static_cast<CUptiResult>(Setting("FAKE_CUPTI_SUBSCRIBE", CUPTI_SUCCESS));
}

CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  state.callbacks.insert({domain, id});
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  auto& names = domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kRuntime : kDriver;
  if (id >= names.size()) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names[id];
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t* id) {
  *id = reinterpret_cast<uintptr_t>(stream);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = reinterpret_cast<uintptr_t>(node);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void*) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  std::lock_guard lock(state.mutex);
  state.kinds.insert(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  std::lock_guard lock(state.mutex);
  state.kinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  state.subscriber = nullptr;
  state.callbacks.clear();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() { return CUPTI_SUCCESS; }

bool FakeIsTracing() {
  std::lock_guard lock(state.mutex);
  return state.subscriber || !state.kinds.empty();
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  std::deque<std::string> records;
  {
    std::lock_guard lock(state.mutex);
    records.swap(state.pending);
  }
  while (!records.empty()) {
    uint8_t* buffer;
    size_t size, limit, used = 0;
    state.request(&buffer, &size, &limit);
    // Last first: real records arrive in no order.
    for (; !records.empty() && used + kSlotBytes <= size; records.pop_back(), used += kSlotBytes) {
      std::memcpy(buffer + used, records.back().data(), records.back().size());
    }
    state.complete(nullptr, 0, buffer, size, used);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + kSlotBytes : buffer;
  if (next >= buffer + size) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  std::lock_guard lock(state.mutex);
  *dropped = state.dropped;
  state.dropped = 0;
  return CUPTI_SUCCESS;
}

// What the driver does when a program first uses CUDA. Stream 7 is the legacy one, 13 blocks and 14 does not.
void FakeInit() {
  void* recorder = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<int (*)()>(dlsym(recorder, "InitializeInjection"))();
  CUpti_ActivityDevice4 device{};
  device.name = "Fake GPU";
  device.numMultiprocessors = 4;
  device.numMemcpyEngines = 2;
  device.computeCapabilityMajor = 8;
  device.computeCapabilityMinor = 6;
  Emit(CUPTI_ACTIVITY_KIND_DEVICE, device);
  Emit(CUPTI_ACTIVITY_KIND_CONTEXT, CUpti_ActivityContext{{}, 1, 0, 0, 7});
  Emit(CUPTI_ACTIVITY_KIND_STREAM, CUpti_ActivityStream{{}, 1, 13, 0, CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT, 0});
  Emit(CUPTI_ACTIVITY_KIND_STREAM,
       CUpti_ActivityStream{{}, 1, 14, 0, CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING, 0});
}

void FakeCall(const char* name, uint64_t start, uint64_t end, uint32_t correlation) {
  Emit(CUPTI_ACTIVITY_KIND_RUNTIME, CUpti_ActivityAPI{{},
                                                      IdOf(kRuntime, name),
                                                      start,
                                                      end,
                                                      static_cast<uint32_t>(getpid()),
                                                      static_cast<uint32_t>(syscall(SYS_gettid)),
                                                      correlation,
                                                      0});
}

void FakeKernel(const char* name, uint64_t start, uint64_t end, uint32_t correlation, uint32_t stream, uint64_t node) {
  auto record = Placed<CUpti_ActivityKernel9>(start, end, correlation, stream);
  record.name = state.names.emplace_back(name).c_str();
  record.gridX = 5;
  record.blockX = 64;
  record.gridY = record.gridZ = record.blockY = record.blockZ = 1;
  record.registersPerThread = 24;
  record.dynamicSharedMemory = 512;
  record.graphNodeId = node;
  record.graphId = node >> 32;
  Emit(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, record);
}

void FakeDownload(uint64_t start, uint64_t end, uint32_t correlation, uint32_t stream, uint64_t bytes) {
  auto record = Placed<CUpti_ActivityMemcpy5>(start, end, correlation, stream);
  record.bytes = bytes;
  record.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  record.srcKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  Emit(CUPTI_ACTIVITY_KIND_MEMCPY, record);
}

void FakeMemset(uint64_t start, uint64_t end, uint32_t correlation, uint32_t stream, uint64_t bytes) {
  auto record = Placed<CUpti_ActivityMemset4>(start, end, correlation, stream);
  record.bytes = bytes;
  record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  Emit(CUPTI_ACTIVITY_KIND_MEMSET, record);
}

void FakeEvent(uint32_t correlation, uint32_t stream, uint32_t event) {
  Emit(CUPTI_ACTIVITY_KIND_CUDA_EVENT, CUpti_ActivityCudaEvent{{}, correlation, 1, stream, event, 0});
}

void FakeSync(uint32_t correlation, uint32_t stream, uint32_t event) {
  auto record = Placed<CUpti_ActivitySynchronization>(0, 0, correlation, stream);
  record.cudaEventId = event;
  Emit(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, record);
}

void FakeOverhead(uint64_t start, uint64_t end, uint32_t kind) {
  CUpti_ActivityOverhead record{};
  record.overheadKind = static_cast<CUpti_ActivityOverheadKind>(kind);
  record.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
  record.objectId.pt.threadId = syscall(SYS_gettid);
  record.start = start;
  record.end = end;
  Emit(CUPTI_ACTIVITY_KIND_OVERHEAD, record);
}

void FakeDrop(size_t count) {
  std::lock_guard lock(state.mutex);
  state.dropped += count;
}

// Runs the function `times` times, as the launches of a graph that captured it would.
void FakeHostFunction(uint32_t correlation, uint32_t stream, CUhostFn function, void* data, int times) {
  cuLaunchHostFunc_params parameters{Handle(stream), function, data};
  CallDriver("cuLaunchHostFunc", correlation, &parameters);
  while (times--) parameters.fn(parameters.userData);
}

void FakeStreamCallback(uint32_t correlation, uint32_t stream, CUstreamCallback callback, void* data) {
  cuStreamAddCallback_params parameters{Handle(stream), callback, data, 0};
  CallDriver("cuStreamAddCallback", correlation, &parameters);
  parameters.callback(parameters.hStream, CUDA_ERROR_NOT_READY, parameters.userData);
}

void FakeCapture(int begin) { CallDriver(begin ? "cuStreamBeginCapture_v2" : "cuStreamEndCapture", 0, nullptr); }

void FakeGraphLaunch(uint32_t correlation, uint32_t stream) {
  cuGraphLaunch_params parameters{nullptr, Handle(stream)};
  CallDriver("cuGraphLaunch", correlation, &parameters);
}

void FakeNodeLink(int is_clone, uint64_t from, uint64_t to) {
  CUpti_GraphData graph{};
  (is_clone ? graph.originalNode : graph.dependency) = reinterpret_cast<CUgraphNode>(from);
  graph.node = reinterpret_cast<CUgraphNode>(to);
  CUpti_ResourceData resource{nullptr, {}, &graph};
  Notify(CUPTI_CB_DOMAIN_RESOURCE,
         is_clone ? CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED : CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED, &resource);
}

void FakeModule(const char* cubin, size_t bytes) {
  CUpti_ModuleResourceData module{1, bytes, cubin};
  CUpti_ResourceData resource{nullptr, {}, &module};
  Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &resource);
}

// NVTX is the real thing: it is all in its headers.
void FakePush(const char* name) { nvtxRangePushA(name); }
void FakePop() { nvtxRangePop(); }

void FakeDomainRange(const char* domain_name, const wchar_t* name) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA(domain_name);
  nvtxEventAttributes_t attributes{};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringW(domain, name);
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &attributes));
}
}

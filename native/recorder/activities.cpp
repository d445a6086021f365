// Each record is read through the struct of CUDA 12.0. Later releases only appended fields, so that is right for all.
#include "activities.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "cupti_library.h"

namespace gpuwhy {
namespace {

constexpr size_t kBufferBytes = 1 << 20;
constexpr uint32_t kCuda131 = 130100;

constexpr CUpti_ActivityKind kNeededKinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                               CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
                                               CUPTI_ACTIVITY_KIND_DRIVER};
constexpr CUpti_ActivityKind kUsefulKinds[] = {CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                                               CUPTI_ACTIVITY_KIND_CUDA_EVENT, CUPTI_ACTIVITY_KIND_OVERHEAD};
// Those that exist already when tracing starts have to be asked for.
constexpr CUpti_ActivityKind kObjectKinds[] = {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT,
                                               CUPTI_ACTIVITY_KIND_STREAM};

// Calls that can neither wait nor launch. Frameworks make a dozen for every kernel, and a record costs more than they
// do.
constexpr std::string_view kUnrecorded[] = {"cuCtxGetCurrent",
                                            "cuCtxGetDevice",
                                            "cuDeviceGetAttribute",
                                            "cuDevicePrimaryCtxGetState",
                                            "cuGetProcAddress",
                                            "cuKernelGetName",
                                            "cuPointerGetAttribute",
                                            "cuPointerGetAttributes",
                                            "cuStreamIsCapturing",
                                            "cudaDeviceGetAttribute",
                                            "cudaGetDevice",
                                            "cudaGetLastError",
                                            "cudaPeekAtLastError",
                                            "cudaPopCallConfiguration",
                                            "cudaPushCallConfiguration",
                                            "cudaStreamGetCaptureInfo",
                                            "cudaStreamIsCapturing"};

// Function names by CUPTI's id; empty for those left out. Filled before tracing starts, and never destroyed.
using Names = std::vector<std::string_view>;
Names& runtime_names = *new Names;
Names& driver_names = *new Names;

void ListFunctions(CUpti_CallbackDomain domain, Names& names) {
  ForEachFunction(domain, [&](uint32_t id, std::string_view name) {
    names.resize(id + 1);
    if (!std::count(std::begin(kUnrecorded), std::end(kUnrecorded), PlainName(name))) names[id] = name;
  });
}

void SwitchOffUnrecorded(const Names& names, decltype(&cuptiActivityEnableRuntimeApi) enable) {
  for (uint32_t id = 1; enable && id < names.size(); id++) {
    if (names[id].empty()) enable(id, 0);
  }
}

template <typename Record>
const Record& As(const CUpti_Activity* record) {
  return *reinterpret_cast<const Record*>(record);
}

template <typename Record>
Placement Place(const Record& r) {
  return {r.start, r.end, r.graphNodeId, r.correlationId, r.deviceId, r.contextId, r.streamId, r.graphId, 0};
}

// Translates one buffer. Names are pointers that CUPTI may reuse later, so they are remembered for one buffer only.
class Translator {
 public:
  explicit Translator(Spool& spool) : spool_(spool) {}
  void Add(const CUpti_Activity* record);
  Batch batch;

 private:
  uint32_t Text(const char* text) {
    auto [entry, is_new] = texts_.try_emplace(text);
    if (is_new) entry->second = spool_.Intern(text ? text : "unknown");
    return entry->second;
  }
  void AddCall(const CUpti_ActivityAPI& r, const Names& names) {
    if (r.cbid >= names.size() || names[r.cbid].empty()) return;
    batch.Add(Call{r.start, r.end, r.threadId, Text(names[r.cbid].data()), r.correlationId, r.returnValue});
  }

  Spool& spool_;
  std::unordered_map<const char*, uint32_t> texts_;
};

void Translator::Add(const CUpti_Activity* record) {
  switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
      return AddCall(As<CUpti_ActivityAPI>(record), runtime_names);
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return AddCall(As<CUpti_ActivityAPI>(record), driver_names);
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      auto& r = As<CUpti_ActivityKernel9>(record);
      return batch.Add(Kernel{Place(r),
                              Text(r.name),
                              {r.gridX, r.gridY, r.gridZ},
                              {r.blockX, r.blockY, r.blockZ},
                              r.registersPerThread,
                              r.staticSharedMemory,
                              r.dynamicSharedMemory});
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      auto& r = As<CUpti_ActivityMemcpy5>(record);
      return batch.Add(Transfer{Place(r), r.bytes, false, r.copyKind, r.srcKind, r.dstKind, kNone, kNone});
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      auto& r = As<CUpti_ActivityMemcpyPtoP4>(record);
      return batch.Add(
          Transfer{Place(r), r.bytes, false, r.copyKind, r.srcKind, r.dstKind, r.srcDeviceId, r.dstDeviceId});
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      auto& r = As<CUpti_ActivityMemset4>(record);
      return batch.Add(Transfer{Place(r), r.bytes, true, 0, 0, r.memoryKind, kNone, kNone});
    }
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
      auto& r = As<CUpti_ActivitySynchronization>(record);
      return batch.Add(Operand{r.correlationId, r.contextId, r.streamId, r.cudaEventId});
    }
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      auto& r = As<CUpti_ActivityCudaEvent>(record);
      return batch.Add(Operand{r.correlationId, r.contextId, r.streamId, r.eventId});
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE:
      return batch.Add(HostFunction{Place(As<CUpti_ActivityGraphHostNode>(record))});
    case CUPTI_ACTIVITY_KIND_OVERHEAD: {
      auto& r = As<CUpti_ActivityOverhead>(record);
      uint32_t thread = r.objectKind == CUPTI_ACTIVITY_OBJECT_THREAD ? r.objectId.pt.threadId : kNone;
      return batch.Add(Stall{r.start, r.end, thread, r.overheadKind});
    }
    case CUPTI_ACTIVITY_KIND_STREAM: {
      auto& r = As<CUpti_ActivityStream>(record);
      return batch.Add(Stream{r.contextId, r.streamId, r.flag});
    }
    case CUPTI_ACTIVITY_KIND_CONTEXT: {
      auto& r = As<CUpti_ActivityContext>(record);
      return batch.Add(Context{r.contextId, r.deviceId, r.nullStreamId});
    }
    case CUPTI_ACTIVITY_KIND_DEVICE: {
      auto& r = As<CUpti_ActivityDevice4>(record);
      return batch.Add(Device{r.id, Text(r.name), r.numMultiprocessors, r.numMemcpyEngines, r.maxWarpsPerMultiprocessor,
                              r.maxBlocksPerMultiprocessor, r.maxRegistersPerMultiprocessor,
                              r.maxSharedMemoryPerMultiprocessor,
                              r.computeCapabilityMajor * 10 + r.computeCapabilityMinor});
    }
    default:
      return;
  }
}

// Zeroed buffers that have been touched already: CUPTI asks for one on the program's thread, where page faults would
// stall a launch.
class BufferPool {
 public:
  uint8_t* Take() {
    std::lock_guard lock(mutex_);
    if (ready_.empty()) return static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
    uint8_t* buffer = ready_.back();
    ready_.pop_back();
    return buffer;
  }
  void Return(uint8_t* buffer) {
    if (!buffer) return;
    std::fill_n(buffer, kBufferBytes, 0);
    std::lock_guard lock(mutex_);
    if (ready_.size() < kKept) return ready_.push_back(buffer);
    std::free(buffer);
  }
  void Fill() {
    for (size_t i = 0; i < kKept; i++) Return(static_cast<uint8_t*>(std::malloc(kBufferBytes)));
  }

 private:
  static constexpr size_t kKept = 12;
  std::mutex mutex_;
  std::vector<uint8_t*> ready_;
};

BufferPool& pool = *new BufferPool;

void CUPTIAPI ProvideBuffer(uint8_t** buffer, size_t* bytes, size_t* max_records) noexcept {
  *buffer = pool.Take();
  *bytes = *buffer ? kBufferBytes : 0;
  *max_records = 0;
}

void CUPTIAPI ConsumeBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) noexcept {
  Shielded([&](Spool& spool) {
    Translator translator(spool);
    CUpti_Activity* record = nullptr;
    while (valid_bytes && cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
      translator.Add(record);
    }
    spool.Write(std::move(translator.batch));
  });
  pool.Return(buffer);
}

void SetZeroedBuffers(uint8_t are_zeroed) {
  size_t size = sizeof are_zeroed;
  cupti.cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &are_zeroed);
}

void Flush(bool last) {
  // A forced flush gives up on kernels that are still running, so it is kept for the exit.
  cupti.cuptiActivityFlushAll(last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  size_t dropped = 0;
  if (cupti.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS && dropped) {
    Shielded([&](Spool& spool) { spool.Add(Fact{Fact::kDropped, static_cast<int64_t>(dropped)}); });
  }
}

}  // namespace

void StartActivities(Spool& spool) {
  if (runtime_names.empty()) {
    ListFunctions(CUPTI_CB_DOMAIN_RUNTIME_API, runtime_names);
    ListFunctions(CUPTI_CB_DOMAIN_DRIVER_API, driver_names);
    pool.Fill();
  }
  SetZeroedBuffers(true);
  Require(cupti.cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "use system thread ids");
  Require(cupti.cuptiActivityRegisterCallbacks(ProvideBuffer, ConsumeBuffer), "take its buffers");
  spool.CollectFrom(Flush);
  for (auto kind : kNeededKinds) Require(cupti.cuptiActivityEnable(kind), "start tracing");
  for (auto kind : kUsefulKinds) cupti.cuptiActivityEnable(kind);
  for (auto kind : kObjectKinds) {
    bool dumped = cupti.cuptiActivityEnableAndDump && cupti.cuptiActivityEnableAndDump(kind) == CUPTI_SUCCESS;
    if (!dumped) cupti.cuptiActivityEnable(kind);
  }
  if (cupti.cuptiActivityEnableAllSyncRecords) cupti.cuptiActivityEnableAllSyncRecords(1);
  // Enabling a kind switches all its functions on, so this comes after.
  SwitchOffUnrecorded(runtime_names, cupti.cuptiActivityEnableRuntimeApi);
  SwitchOffUnrecorded(driver_names, cupti.cuptiActivityEnableDriverApi);
  if (cupti.version >= kCuda131) cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE);
  // Attaching again, CUPTI drops a record of its own before it has buffers. Reading the count resets it.
  size_t dropped_so_far = 0;
  cupti.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped_so_far);
}

void StopActivities() {
  for (auto kind : kNeededKinds) cupti.cuptiActivityDisable(kind);
  for (auto kind : kUsefulKinds) cupti.cuptiActivityDisable(kind);
  for (auto kind : kObjectKinds) cupti.cuptiActivityDisable(kind);
  if (cupti.version >= kCuda131) cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE);
  SetZeroedBuffers(false);  // the next tool's may not be
}

}  // namespace gpuwhy

#include "functions.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

namespace gpuwhy {
namespace {

constexpr uint32_t kIdLimit = 2048;

bool StartsWithAny(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(), [&](auto start) { return name.rfind(start, 0) == 0; });
}

bool Contains(std::string_view name, std::string_view part) { return name.find(part) != std::string_view::npos; }

Interest InterestIn(std::string_view function) {
  std::string_view name = PlainName(function);
  std::string_view prefix = StartsWithAny(name, {"cuda"}) ? "cuda" : "cu";
  name.remove_prefix(std::min(prefix.size(), name.size()));
  if (name == "GetDevice" ||
      StartsWithAny(
          name, {"CtxGetCurrent", "CtxGetDevice", "DeviceGetAttribute", "DevicePrimaryCtxGetState", "GetLastError",
                 "GetProcAddress", "KernelGetName", "PeekAtLastError", "PointerGetAttribute", "PopCallConfiguration",
                 "PushCallConfiguration", "StreamGetCaptureInfo", "StreamIsCapturing", "GetKernel", "FuncGetName"})) {
    return Interest::kGetter;
  }
  if (StartsWithAny(name, {"Launch", "GraphLaunch", "StreamAddCallback", "Memset"})) return Interest::kLaunch;
  if (Contains(name, "Synchronize") || StartsWithAny(name, {"Memcpy",
                                                            "Malloc",
                                                            "MemAlloc",
                                                            "Free",
                                                            "MemFree",
                                                            "HostAlloc",
                                                            "MemHostAlloc",
                                                            "HostRegister",
                                                            "MemHostRegister",
                                                            "HostUnregister",
                                                            "MemHostUnregister",
                                                            "ArrayDestroy",
                                                            "MemCreate",
                                                            "MemMap",
                                                            "MemSetAccess",
                                                            "MemUnmap",
                                                            "MemRelease",
                                                            "MemPoolTrimTo",
                                                            "MemPoolDestroy",
                                                            "MipmappedArrayDestroy",
                                                            "IpcCloseMemHandle",
                                                            "DeviceReset"})) {
    return Interest::kBlocking;
  }
  if (Contains(name, "CtxRecordEvent") || Contains(name, "CtxWaitEvent")) return Interest::kOrdering;
  bool orders = StartsWithAny(name, {"EventRecord",
                                     "EventQuery",
                                     "StreamQuery",
                                     "StreamWait",
                                     "StreamBeginCapture",
                                     "StreamEndCapture",
                                     "Init",
                                     "CtxCreate",
                                     "CtxDestroy",
                                     "DevicePrimaryCtxRe",
                                     "ModuleLoad",
                                     "ModuleUnload",
                                     "ModuleGetFunction",
                                     "LibraryLoad",
                                     "LibraryUnload",
                                     "Link",
                                     "GraphInstantiate",
                                     "GraphConditionalHandleCreate",
                                     "GreenCtxCreate",
                                     "GreenCtxDestroy",
                                     "MemPoolSetAttribute",
                                     "MemPrefetch"});
  return orders ? Interest::kOrdering : Interest::kOther;
}

// The list is never destroyed, because other threads may still record while the process exits.
const std::vector<Function>& List(CUpti_CallbackDomain domain) {
  auto& functions = *new std::vector<Function>;
  for (uint32_t id = 1; id < kIdLimit; id++) {
    const char* name = nullptr;
    if (cupti.cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS || !name) continue;
    functions.resize(id + 1);
    functions[id] = {name, InterestIn(name)};
  }
  return functions;
}

}  // namespace

const std::vector<Function>& FunctionsOf(CUpti_CallbackDomain domain) {
  static const auto& runtime = List(CUPTI_CB_DOMAIN_RUNTIME_API);
  static const auto& driver = List(CUPTI_CB_DOMAIN_DRIVER_API);
  return domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime : driver;
}

std::string_view PlainName(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  return name.substr(0, name.find('_'));
}

bool IsLight() {
  static const bool is_light = std::getenv("GPUWHY_LIGHT");
  return is_light;
}

bool IsRecorded(const Function& function) {
  return function.interest > (IsLight() ? Interest::kOther : Interest::kGetter);
}

}  // namespace gpuwhy

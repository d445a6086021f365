// NVTX ranges. NVTX loads the library that NVTX_INJECTION64_PATH names on its first call, which can come before the
// program has loaded its own CUPTI. Taking the ranges here, and not through CUPTI, leaves that choice to the program.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <memory>

#include "spool.h"

namespace gpuwhy {
namespace {

using Attributes = const nvtxEventAttributes_t*;

std::atomic<uint64_t> last_id{0};

// A thread's open ranges. A plain list, because a thread_local with a destructor is gone before exit handlers pop
// theirs.
struct Pushed {
  nvtxDomainHandle_t domain;
  nvtxRangeId_t id;
  int depth;
  Pushed* outer;
};
thread_local Pushed* innermost = nullptr;

Pushed*& InnermostOf(nvtxDomainHandle_t domain) {
  Pushed** link = &innermost;
  while (*link && (*link)->domain != domain) link = &(*link)->outer;
  return *link;
}

std::string Utf8(const char* text) { return text ? text : ""; }

std::string Utf8(const wchar_t* text) {
  std::string bytes;
  for (; text && *text; text++) {
    uint32_t code = *text;
    int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(tail ? (0xff80 >> tail) | (code >> 6 * tail) : code);
    while (tail--) bytes += static_cast<char>(0x80 | ((code >> 6 * tail) & 0x3f));
  }
  return bytes;
}

// The handle of a domain or a registered string is its text, kept for the life of the process.
std::string Utf8(Attributes attributes) {
  switch (attributes ? attributes->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
      return Utf8(attributes->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return Utf8(attributes->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return Utf8(reinterpret_cast<const char*>(attributes->message.registered));
    default:
      return "";
  }
}

template <typename Handle, typename Text>
Handle Register(Text text) {
  const char* kept = nullptr;
  Shielded([&](Spool& spool) { kept = spool.Keep(Utf8(text)); });
  return reinterpret_cast<Handle>(const_cast<char*>(kept));
}

template <typename Message, bool kIsPushed = false>
nvtxRangeId_t Begin(nvtxDomainHandle_t domain, Message message) {
  uint64_t id = ++last_id;
  Shielded([&](Spool& spool) {
    uint32_t name = spool.Intern(Utf8(message));
    uint32_t domain_name = domain ? spool.Intern(reinterpret_cast<const char*>(domain)) : kNone;
    spool.Add(RangeEdge{Now(), id, ThreadId(), name, domain_name, kIsPushed});
  });
  return id;
}

void End(nvtxDomainHandle_t, nvtxRangeId_t id) {
  Shielded([&](Spool& spool) { spool.Add(RangeEdge{Now(), id, ThreadId(), kNone, kNone, 0}); });
}

template <typename Message>
int Push(nvtxDomainHandle_t domain, Message message) noexcept {
  Pushed* enclosing = InnermostOf(domain);
  innermost =
      new Pushed{domain, Begin<Message, true>(domain, message), enclosing ? enclosing->depth + 1 : 0, innermost};
  return innermost->depth;
}

int Pop(nvtxDomainHandle_t domain) noexcept {
  Pushed*& link = InnermostOf(domain);
  if (!link) return -1;
  std::unique_ptr<Pushed> range(link);
  link = range->outer;
  End(domain, range->id);
  return range->depth;
}

template <typename Message>
nvtxRangeId_t BeginInDefaultDomain(Message message) {
  return Begin(nullptr, message);
}

template <typename Message>
int PushInDefaultDomain(Message message) {
  return Push(nullptr, message);
}

template <typename Text>
nvtxStringHandle_t RegisterString(nvtxDomainHandle_t, Text text) {
  return Register<nvtxStringHandle_t>(text);
}

class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (!callbacks.GetModuleFunctionTable(module, &table_, &size_)) table_ = nullptr;
  }
  template <typename Function>
  void Set(unsigned id, Function* function) {
    if (table_ && id < size_ && table_[id]) *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned size_ = 0;
};

void Attach(const NvtxExportTableCallbacks& callbacks) {
  FunctionTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_RangeStartEx, BeginInDefaultDomain<Attributes>);
  core.Set(NVTX_CBID_CORE_RangeStartA, BeginInDefaultDomain<const char*>);
  core.Set(NVTX_CBID_CORE_RangeStartW, BeginInDefaultDomain<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangeEnd, +[](nvtxRangeId_t id) { End(nullptr, id); });
  core.Set(NVTX_CBID_CORE_RangePushEx, PushInDefaultDomain<Attributes>);
  core.Set(NVTX_CBID_CORE_RangePushA, PushInDefaultDomain<const char*>);
  core.Set(NVTX_CBID_CORE_RangePushW, PushInDefaultDomain<const wchar_t*>);
  core.Set(NVTX_CBID_CORE_RangePop, +[] { return Pop(nullptr); });

  FunctionTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainRangeStartEx, Begin<Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, End);
  domains.Set(NVTX_CBID_CORE2_DomainRangePushEx, Push<Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, Pop);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringA, RegisterString<const char*>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringW, RegisterString<const wchar_t*>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, Register<nvtxDomainHandle_t, const char*>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateW, Register<nvtxDomainHandle_t, const wchar_t*>);
}

}  // namespace
}  // namespace gpuwhy

// Called once for every library in the program that has its own copy of NVTX.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (!callbacks || !gpuwhy::Spool::Get()) return 0;
  gpuwhy::Attach(*callbacks);
  return 1;
}

#include "stacks.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <climits>
#include <vector>

#include "python_frames.h"
#include "utf8.h"

namespace gpuwhy {
namespace {

constexpr size_t kMaxPythonFrames = 128;
constexpr size_t kMaxNativeFrames = 32;
constexpr size_t kMaxCachedStacks = 1 << 16;

struct NativeStack {
  uintptr_t addresses[kMaxNativeFrames];
  size_t count = 0;
};

_Unwind_Reason_Code AddAddress(_Unwind_Context* context, void* data) {
  auto& stack = *static_cast<NativeStack*>(data);
  // A return address can belong to the line after the call.
  if (uintptr_t address = _Unwind_GetIP(context)) stack.addresses[stack.count++] = address - 1;
  return stack.count < kMaxNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string Executable() {
  char path[PATH_MAX];
  ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  return length > 0 ? std::string(path, length) : "";
}

// This walks the modules' segments, because dladdr would search every symbol of a library.
std::string Described(const NativeStack& stack) {
  struct Search {
    const NativeStack& stack;
    std::vector<std::string> frames;
  };
  Search search{stack, std::vector<std::string>(stack.count)};
  auto visit = [](dl_phdr_info* module, size_t, void* data) {
    auto& [wanted, frames] = *static_cast<Search*>(data);
    for (auto* part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
      if (part->p_type != PT_LOAD) continue;
      for (size_t i = 0; i < wanted.count; i++) {
        uintptr_t address = wanted.addresses[i] - module->dlpi_addr;
        if (address - part->p_vaddr >= part->p_memsz) continue;
        frames[i] = (*module->dlpi_name ? module->dlpi_name : Executable()) + '\t' + std::to_string(address) + '\n';
      }
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  std::string text;
  for (const std::string& frame : search.frames) text += frame;
  return text;
}

std::string Described(const PythonFrame* frames, size_t count) {
  std::string text;
  for (auto* frame = frames; frame < frames + count; frame++) {
    text += Utf8(PythonText(frame->file).c_str()) + '\t' + std::to_string(frame->line) + '\t' +
            Utf8(PythonText(frame->function).c_str()) + '\n';
  }
  return text;
}

// Spelling a stack out costs far more than taking it, so its text is cached by a hash of its addresses.
template <typename Frame, typename Describe>
uint32_t Cached(Spool& spool, const Frame* frames, size_t count, Describe describe) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::unordered_map<size_t, uint32_t>;
  size_t hash = std::hash<std::string_view>{}({reinterpret_cast<const char*>(frames), count * sizeof(Frame)});
  {
    std::lock_guard lock(mutex);
    if (auto entry = known.find(hash); entry != known.end()) return entry->second;
    if (known.size() >= kMaxCachedStacks) return kNone;
  }
  uint32_t id = spool.Intern(describe());
  std::lock_guard lock(mutex);
  known[hash] = id;
  return id;
}

}  // namespace

uint32_t TakeStack(Spool& spool) {
  PythonFrame frames[kMaxPythonFrames];
  if (size_t count = ReadPythonFrames(frames, kMaxPythonFrames)) {
    return Cached(spool, frames, count, [&] { return Described(frames, count); });
  }
  NativeStack stack;
  _Unwind_Backtrace(AddAddress, &stack);
  return Cached(spool, stack.addresses, stack.count, [&] { return Described(stack); });
}

}  // namespace gpuwhy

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

constexpr size_t kMostPythonFrames = 128, kMostNativeFrames = 32, kMostRemembered = 1 << 16;

struct NativeStack {
  uintptr_t addresses[kMostNativeFrames];
  size_t count = 0;
};

_Unwind_Reason_Code AddAddress(_Unwind_Context* context, void* data) {
  auto& stack = *static_cast<NativeStack*>(data);
  // A return address can belong to the line after the call.
  if (uintptr_t address = _Unwind_GetIP(context)) stack.addresses[stack.count++] = address - 1;
  return stack.count < kMostNativeFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string Executable() {
  char path[PATH_MAX];
  return {path, static_cast<size_t>(std::max<ssize_t>(readlink("/proc/self/exe", path, sizeof path), 0))};
}

// Not dladdr, which searches every symbol of a library.
std::string Described(const NativeStack& stack) {
  struct Search {
    const NativeStack& stack;
    std::vector<std::string> frames;
  } search{stack, std::vector<std::string>(stack.count)};
  auto visit = [](dl_phdr_info* module, size_t, void* data) {
    auto& [wanted, frames] = *static_cast<Search*>(data);
    for (auto* part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++) {
      for (size_t i = 0; part->p_type == PT_LOAD && i < wanted.count; i++) {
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

// Spelling a stack out costs far more than taking it, so each is known by a hash of its addresses.
template <typename Frame, typename Describe>
uint32_t Remembered(Spool& spool, const Frame* frames, size_t count, Describe describe) {
  static auto& mutex = *new std::mutex;
  static auto& known = *new std::unordered_map<size_t, uint32_t>;
  size_t hash = std::hash<std::string_view>{}({reinterpret_cast<const char*>(frames), count * sizeof(Frame)});
  {
    std::lock_guard lock(mutex);
    if (auto entry = known.find(hash); entry != known.end()) return entry->second;
    if (known.size() >= kMostRemembered) return kNone;
  }
  uint32_t id = spool.Intern(describe());
  std::lock_guard lock(mutex);
  return known[hash] = id;
}

}  // namespace

uint32_t TakeStack(Spool& spool) {
  PythonFrame frames[kMostPythonFrames];
  if (size_t count = ReadPythonFrames(frames, kMostPythonFrames)) {
    return Remembered(spool, frames, count, [&] { return Described(frames, count); });
  }
  NativeStack stack;
  _Unwind_Backtrace(AddAddress, &stack);
  return Remembered(spool, stack.addresses, stack.count, [&] { return Described(stack); });
}

}  // namespace gpuwhy

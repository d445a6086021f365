#include "heap.h"

#include <cstdint>
#include <cstdlib>

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>
#include <thread>
#endif

namespace gpuwhy {

#ifdef __GLIBC__
void KeepFreedMemory() {
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_ARENA_MAX, 1);
}

void FaultInAhead(size_t bytes) {
  // The block must stay mapped once it is freed, which a preloaded allocator does not promise.
  if (std::getenv("LD_PRELOAD")) return;
  KeepFreedMemory();
  const uintptr_t page = sysconf(_SC_PAGESIZE), old_end = reinterpret_cast<uintptr_t>(sbrk(0));
  void* block = std::malloc(bytes);
  const uintptr_t start = reinterpret_cast<uintptr_t>(block), end = reinterpret_cast<uintptr_t>(sbrk(0));
  const uintptr_t first = (old_end + page - 1) / page * page;
  std::free(block);
  if (!start || start >= end || first >= end || std::thread::hardware_concurrency() < 2) return;
  madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
  try {
    // The memory may be in use by now, so the write must change nothing.
    std::thread([=] {
      for (uintptr_t at = first; at < end; at += page)
        __atomic_fetch_or(reinterpret_cast<volatile char*>(at), 0, __ATOMIC_RELAXED);
    }).detach();
  } catch (const std::system_error&) {  // the process may have no more threads
  }
}
#else
void KeepFreedMemory() {}
void FaultInAhead(size_t) {}
#endif

}  // namespace gpuwhy

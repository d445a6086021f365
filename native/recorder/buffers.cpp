#include "buffers.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <vector>

namespace gpuwhy {
namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kPoolSize = 12;

struct Pool {
  // The locks are taken in this order. The program's threads take only the second, and briefly.
  std::mutex peeking;
  std::mutex lists;
  std::vector<uint8_t*> ready;
  std::map<uint8_t*, Clock::time_point> lent;
};
Pool& pool = *new Pool;

// CUPTI may be writing. Whole words keep a pointer either null or valid, and a record half written lacks its times.
__attribute__((no_sanitize("thread"))) void CopyWords(const uint8_t* buffer, std::vector<uint64_t>& copy) {
  auto* words = reinterpret_cast<const volatile uint64_t*>(buffer);
  uint64_t* target = copy.data();
  for (size_t i = 0; i < kBufferBytes / sizeof *words; i++) target[i] = words[i];
}

}  // namespace

void PrepareBuffers() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (size_t i = 0; i < kPoolSize; i++) ReturnBuffer(static_cast<uint8_t*>(std::malloc(kBufferBytes)));
  });
}

uint8_t* LendBuffer() {
  std::lock_guard lock(pool.lists);
  uint8_t* buffer;
  if (pool.ready.empty()) {
    buffer = static_cast<uint8_t*>(std::calloc(kBufferBytes, 1));
  } else {
    buffer = pool.ready.back();
    pool.ready.pop_back();
  }
  if (buffer) pool.lent[buffer] = Clock::now();
  return buffer;
}

void ReturnBuffer(uint8_t* buffer) {
  if (!buffer) return;
  std::lock_guard not_while_peeking(pool.peeking);
  std::fill_n(buffer, kBufferBytes, 0);
  std::lock_guard lock(pool.lists);
  pool.lent.erase(buffer);
  if (pool.ready.size() < kPoolSize) {
    pool.ready.push_back(buffer);
  } else {
    std::free(buffer);
  }
}

void PeekAtBuffers(std::chrono::milliseconds overdue, const std::function<void(uint8_t*)>& visit) {
  auto lent = [] {
    std::lock_guard lock(pool.lists);
    return pool.lent;
  };
  std::vector<uint64_t> copy;
  for (auto [buffer, since] : lent()) {
    if (Clock::now() - since < overdue) continue;
    copy.resize(kBufferBytes / sizeof(uint64_t));
    {
      std::scoped_lock lock(pool.peeking);
      if (!lent().count(buffer)) continue;
      CopyWords(buffer, copy);
    }
    visit(reinterpret_cast<uint8_t*>(copy.data()));
  }
}

}  // namespace gpuwhy

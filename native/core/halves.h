// A long loop is shared between two threads. More would only compete for the memory's bandwidth.
#pragma once

#include <cstddef>
#include <future>
#include <system_error>
#include <thread>

namespace gpuwhy {

// Calls `work(first, stop)` for stretches that together make up the rows.
template <typename Work>
void InHalves(size_t rows, Work work) {
  constexpr size_t kWorthAThread = 1 << 18;
  static const bool has_cores = std::thread::hardware_concurrency() > 1;
  std::future<void> second;
  try {
    if (rows >= kWorthAThread && has_cores) second = std::async(std::launch::async, work, rows / 2, rows);
  } catch (const std::system_error&) {  // The process may have no more threads, and then this one does it all.
  }
  work(0, second.valid() ? rows / 2 : rows);
  if (second.valid()) second.get();
}

}  // namespace gpuwhy

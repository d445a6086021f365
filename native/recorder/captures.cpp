#include "captures.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace gpuwhy {
namespace {

// This maps each stream or event of a capture to the stream that began it.
using Origins = std::unordered_map<uint32_t, uint32_t>;

struct Captures {
  std::mutex mutex;
  Origins streams;
  Origins events;
  std::atomic<bool> is_any_open{false};  // Most programs capture nothing, and so never take the lock.
};
Captures& captures = *new Captures;

void Forget(Origins& origins, uint32_t origin) {
  for (auto entry = origins.begin(); entry != origins.end();) {
    entry = entry->second == origin ? origins.erase(entry) : std::next(entry);
  }
}

// With these errors the call gives no graph, but the capture is over all the same.
bool EndsCapture(CUresult result) {
  return result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED || result == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
}

}  // namespace

void OnCaptureBegin(uint32_t stream, CUresult result) {
  if (result != CUDA_SUCCESS) return;
  std::lock_guard lock(captures.mutex);
  captures.streams[stream] = stream;
  captures.is_any_open = true;
}

void OnCaptureEnd(uint32_t stream, CUresult result) {
  if (!EndsCapture(result)) return;
  std::lock_guard lock(captures.mutex);
  Forget(captures.streams, stream);
  Forget(captures.events, stream);
  captures.is_any_open = !captures.streams.empty();
}

void OnEventRecord(uint32_t stream, uint32_t event) {
  if (!captures.is_any_open) return;
  std::lock_guard lock(captures.mutex);
  captures.events.erase(event);
  auto found = captures.streams.find(stream);
  if (found != captures.streams.end()) captures.events[event] = found->second;
}

void OnEventWait(uint32_t stream, uint32_t event) {
  if (!captures.is_any_open) return;
  std::lock_guard lock(captures.mutex);
  auto found = captures.events.find(event);
  if (found != captures.events.end()) captures.streams.try_emplace(stream, found->second);
}

bool IsAnyCaptureOpen() { return captures.is_any_open; }

bool IsCaptured(uint32_t stream) {
  if (!captures.is_any_open) return false;
  std::lock_guard lock(captures.mutex);
  return captures.streams.count(stream);
}

}  // namespace gpuwhy

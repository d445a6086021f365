#include "window.h"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "collector.h"

namespace gpuwhy {
namespace {

constexpr std::string_view kProfilerApi = "cudaProfilerApi";

bool IsPausedIn(const std::string& folder) { return access((folder + "/paused").c_str(), F_OK) == 0; }

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

struct Window {
  Window() {
    // A forked child has the parent's CUPTI without its threads, and must leave it alone.
    pthread_atfork(nullptr, nullptr, [] {
      new (&Get().mutex) std::mutex;
      new (&Get().followers) std::vector<Collector*>;
    });
  }
  static Window& Get() {
    static Window& window = *new Window;
    return window;
  }
  template <typename Edit>
  void Change(Edit edit) {
    std::lock_guard lock(mutex);
    edit();
    bool wanted = !is_paused && (range.empty() || open_ranges > 0);
    if (is_open.exchange(wanted) != wanted) Announce(wanted);
  }
  void Announce(bool opens) {
    for (Collector* collector : followers) collector->OnWindow(opens);
  }

  const std::string range = Setting("GPUWHY_CAPTURE_RANGE");
  std::mutex mutex;
  int open_ranges = 0;
  std::atomic<bool> is_paused{IsPausedIn(Setting("GPUWHY_SPOOL"))};
  std::atomic<bool> is_open{!is_paused && range.empty()};
  std::vector<Collector*> followers;
};

}  // namespace

bool IsWindowOpen() { return Window::Get().is_open; }

void FollowWindow(Collector& collector) {
  Window& window = Window::Get();
  std::lock_guard lock(window.mutex);
  window.followers.push_back(&collector);
  if (window.is_open) collector.OnWindow(true);
}

void StopFollowingWindow() {
  Window& window = Window::Get();
  std::lock_guard lock(window.mutex);
  if (window.is_open) window.Announce(false);
  window.followers.clear();
}

void CheckPause(const Spool& spool) {
  Window& window = Window::Get();
  bool is_paused = spool.HasFailed() || IsPausedIn(spool.Folder());
  if (is_paused != window.is_paused) window.Change([&] { window.is_paused = is_paused; });
}

bool OnRangeBegin(std::string_view name) {
  Window& window = Window::Get();
  if (window.range.empty() || name != window.range) return false;
  window.Change([&] { window.open_ranges++; });
  return true;
}

void OnCapturedRangeEnd() {
  Window& window = Window::Get();
  window.Change([&] { window.open_ranges--; });
}

void OnProfilerCall(Spool& spool, bool starts) {
  static std::atomic<uint64_t> id{1ull << 62};  // The ids of NVTX ranges never get this high.
  Window& window = Window::Get();
  if (window.range != kProfilerApi) return;
  bool changes = false;
  uint64_t before = Now();
  window.Change([&] {
    changes = window.open_ranges != starts;
    window.open_ranges = starts;
  });
  if (!changes || window.is_paused) return;
  // Switching CUPTI takes time, which stays outside the range at both ends.
  if (starts) {
    uint32_t name = spool.Intern(kProfilerApi);
    spool.Add(RangeEdge{Now(), ++id, ThreadId(), name, kNone, RangeEdge::kStartEnd});
  } else {
    spool.Add(RangeEdge{before, id, ThreadId(), kNone, kNone, RangeEdge::kStartEnd});
  }
}

}  // namespace gpuwhy

#include "tracing.h"

#include <cstdlib>
#include <sstream>

#include "activities.h"
#include "call_sites.h"
#include "callbacks.h"
#include "window.h"

namespace gpuwhy {
namespace {

// CUDA 12.6. Earlier releases are known to crash on graphs once they have been detached and attached again.
constexpr uint32_t kReattachesSince = 24;

std::atomic<bool> is_tracing{false};
CUpti_SubscriberHandle subscriber;

// NVTX ranges can begin before CUPTI is loaded, so they are timed by the recorder's clock. That is CUPTI's default
// clock too, except under WSL.
int64_t ClockOffset() {
  uint64_t before = Now(), theirs = CuptiNow(), after = Now();
  return before <= theirs && theirs <= after ? 0 : theirs - (before + (after - before) / 2);
}

void AddRank(Spool& spool) {
  const char* variables = std::getenv("GPUWHY_RANK_VARIABLES");
  std::istringstream list(variables ? variables : "");
  for (std::string name; list >> name;) {
    if (const char* rank = std::getenv(name.c_str())) return spool.Add(Fact{Fact::kRank, std::atoll(rank)});
  }
}

void OnWindow(bool is_open) {
  SwitchTimeline(is_open);
  WatchCalls(is_open ? subscriber : nullptr);
}

void Collect(Spool& spool, bool last, Batch& pending) {
  AddOpenCalls(spool, pending);  // first, so that one that returns meanwhile has its record in the flush
  FlushActivities(spool, last);
  if (!last) AddWithheldActivities(spool, pending);
  if (last || !pending.IsEmpty()) pending.Add(Fact{Fact::kTime, static_cast<int64_t>(CuptiNow())});
}

void Salvage(Spool& spool, Batch& pending) {
  AddOpenCalls(spool, pending);
  AddWithheldActivities(spool, pending);
  pending.Add(Fact{Fact::kFlushBlocked, 1});
  pending.Add(Fact{Fact::kTime, static_cast<int64_t>(CuptiNow())});
}

constexpr Collector kCollector{SampleLaunches, Collect, Salvage};

}  // namespace

void StartTracing(Spool& spool, const char* fallbacks, bool is_injected) {
  if (!cupti.version) LoadCupti(fallbacks);
  subscriber = Subscribe();
  is_tracing = true;
  try {
    CheckPause(spool);
    StartActivities(is_injected && IsWindowOpen());
    spool.CollectWith(&kCollector);
    FollowWindow(OnWindow);
  } catch (...) {
    StopTracing(spool, false);
    throw;
  }
  EnableCallbacks(subscriber);
  spool.Add(Fact{Fact::kCuptiVersion, cupti.version});
  spool.Add(Fact{Fact::kClockOffset, ClockOffset()});
  AddRank(spool);
  // Exit handlers run last first. Registered again here, ours runs before those of CUPTI.
  [[maybe_unused]] static int registered = std::atexit(Spool::FinishAtExit);
}

void StopTracing(Spool& spool, bool detach) {
  if (!is_tracing.exchange(false)) return;
  FollowWindow(nullptr);
  StopActivities();
  spool.Finish();
  cupti.cuptiUnsubscribe(subscriber);
  if (detach && cupti.version >= kReattachesSince) cupti.cuptiFinalize();
}

}  // namespace gpuwhy

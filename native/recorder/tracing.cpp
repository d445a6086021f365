#include "tracing.h"

#include <cstdlib>

#include "activities.h"
#include "callbacks.h"

namespace gpuwhy {
namespace {

// CUDA 12.6. Earlier releases are known to crash on graphs once they have been detached and attached again.
constexpr uint32_t kReattachesSince = 24;

std::atomic<bool> is_tracing{false};
CUpti_SubscriberHandle subscriber;

// NVTX ranges can begin before CUPTI is loaded, so they are timed by the recorder's clock. That is CUPTI's default
// clock too, except under WSL.
int64_t ClockOffset() {
  uint64_t before = Now(), theirs = 0;
  cupti.cuptiGetTimestamp(&theirs);
  uint64_t after = Now();
  return before <= theirs && theirs <= after ? 0 : theirs - (before + (after - before) / 2);
}

}  // namespace

void StartTracing(Spool& spool, const char* fallbacks) {
  if (!cupti.version) LoadCupti(fallbacks ? fallbacks : std::getenv("GPUWHY_CUPTI_FALLBACKS"));
  subscriber = Subscribe();
  is_tracing = true;
  try {
    StartActivities(spool);
  } catch (...) {
    StopTracing(spool, false);
    throw;
  }
  EnableCallbacks(subscriber);
  spool.Add(Fact{Fact::kCuptiVersion, cupti.version});
  spool.Add(Fact{Fact::kClockOffset, ClockOffset()});
  spool.Write();
  // Exit handlers run last first. Registered again here, ours runs before those of CUPTI.
  [[maybe_unused]] static int registered = std::atexit(Spool::FinishAtExit);
}

void StopTracing(Spool& spool, bool detach) {
  if (!is_tracing.exchange(false)) return;
  StopActivities();
  spool.Finish();
  cupti.cuptiUnsubscribe(subscriber);
  if (detach && cupti.version >= kReattachesSince) cupti.cuptiFinalize();
}

}  // namespace gpuwhy

#include "tracing.h"

#include <cstdlib>
#include <sstream>
#include <vector>

#include "callbacks.h"
#include "collector.h"
#include "window.h"

namespace gpuwhy {
namespace {

// This is CUPTI's version in CUDA 12.6. Earlier releases are known to crash on graphs once they have been detached and
// attached again.
constexpr uint32_t kReattachesSince = 24;

std::atomic<bool> is_tracing{false};
CUpti_SubscriberHandle subscriber;

// NVTX ranges can begin before CUPTI is loaded, so they are timed by the recorder's clock. That is CUPTI's default
// clock too, except under WSL.
int64_t ClockOffset() {
  uint64_t before = Now();
  uint64_t cupti_time = CuptiNow();
  uint64_t after = Now();
  if (before <= cupti_time && cupti_time <= after) return 0;
  uint64_t middle = before + (after - before) / 2;
  return cupti_time - middle;
}

void AddRank(Spool& spool) {
  const char* variables = std::getenv("GPUWHY_RANK_VARIABLES");
  std::istringstream list(variables ? variables : "");
  for (std::string name; list >> name;) {
    if (const char* rank = std::getenv(name.c_str())) return spool.Add(Fact{Fact::kRank, std::atoll(rank)});
  }
}

std::vector<Collector*> AllCollectors() {
#define GPUWHY_INSTANCE(name) &name(),
  return {GPUWHY_COLLECTORS(GPUWHY_INSTANCE)};
#undef GPUWHY_INSTANCE
}

}  // namespace

void StartTracing(Spool& spool, const char* fallbacks, bool is_injected) {
  if (!cupti.version) LoadCupti(fallbacks);
  subscriber = Subscribe();
  is_tracing = true;
  try {
    CheckPause(spool);
    for (Collector* collector : AllCollectors()) {
      collector->Start({subscriber, is_injected});
      spool.AddCollector(*collector);
      FollowWindow(*collector);
    }
  } catch (...) {
    StopTracing(spool, false);
    throw;
  }
  spool.Add(Fact{Fact::kCuptiVersion, cupti.version});
  spool.Add(Fact{Fact::kClockOffset, ClockOffset()});
  AddRank(spool);
  // Exit handlers run last first. Registered again here, ours runs before those of CUPTI.
  [[maybe_unused]] static int registered = std::atexit(Spool::FinishAtExit);
}

void StopTracing(Spool& spool, bool detach) {
  if (!is_tracing.exchange(false)) return;
  StopFollowingWindow();
  for (Collector* collector : AllCollectors()) collector->Stop();
  spool.Finish();
  cupti.cuptiUnsubscribe(subscriber);
  if (detach && cupti.version >= kReattachesSince) cupti.cuptiFinalize();
}

}  // namespace gpuwhy

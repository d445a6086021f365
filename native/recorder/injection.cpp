// The driver loads the library that CUDA_INJECTION64_PATH names, and calls this while it initializes.
#include <cstdlib>
#include <stdexcept>

#include "activities.h"
#include "callbacks.h"

namespace gpuwhy {
namespace {

// NVTX ranges can begin before CUPTI is loaded, so they are timed by the recorder's clock. That is CUPTI's default
// clock too, except under WSL.
int64_t ClockOffset() {
  uint64_t before = Now(), theirs = 0;
  cupti.cuptiGetTimestamp(&theirs);
  uint64_t after = Now();
  return before <= theirs && theirs <= after ? 0 : theirs - (before + (after - before) / 2);
}

void Start(Spool& spool) {
  try {
    LoadCupti();
    CUpti_SubscriberHandle subscriber = Subscribe();
    StartActivities(spool);
    EnableCallbacks(subscriber);
    spool.Add(Fact{Fact::kCuptiVersion, cupti.version});
    spool.Add(Fact{Fact::kClockOffset, ClockOffset()});
    spool.Write();
    // Exit handlers run last first. Registered again here, ours runs before those of CUPTI.
    std::atexit(Spool::FinishAtExit);
  } catch (const std::runtime_error& error) {
    spool.ReportProblem(error.what());
  }
}

}  // namespace
}  // namespace gpuwhy

extern "C" int InitializeInjection() {
  static std::once_flag once;
  std::call_once(once, [] { gpuwhy::Shielded(gpuwhy::Start); });
  return 1;
}

// Whether the program is being recorded just now. It is, unless something holds the window shut.
#pragma once

#include <string_view>

#include "spool.h"

namespace gpuwhy {

bool IsWindowOpen();

// From now on the collector is told whenever the window opens or shuts, and at once if it is open.
void FollowWindow(Collector& collector);
// Tells each of those collectors that the window has shut, if it is open, and forgets them.
void StopFollowingWindow();

// gpuwhy shuts the window by putting a file named "paused" beside the spool. So does a spool that cannot be written.
void CheckPause(const Spool& spool);

// For GPUWHY_CAPTURE_RANGE, which is an NVTX range's name or "cudaProfilerApi".
bool OnRangeBegin(std::string_view name);  // true if it is that range
void OnCapturedRangeEnd();
void OnProfilerCall(Spool& spool, bool starts);  // also marks that time as a range of that name

}  // namespace gpuwhy

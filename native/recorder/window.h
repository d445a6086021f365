// The program is recorded while the window is open. It is open unless a pause or a capture range holds it shut.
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

// GPUWHY_CAPTURE_RANGE can name an NVTX range, outside which the window is shut. OnRangeBegin returns true for that
// range, and OnCapturedRangeEnd must then be called at its end.
bool OnRangeBegin(std::string_view name);
void OnCapturedRangeEnd();

// If GPUWHY_CAPTURE_RANGE is "cudaProfilerApi", the profiler's start and stop calls open and shut the window. The time
// between them is also recorded as a range of that name.
void OnProfilerCall(Spool& spool, bool starts);

}  // namespace gpuwhy

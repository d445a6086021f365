// A call on a stream that is being captured adds to a graph and runs nothing. Asking the driver about a stream is not
// allowed in a callback, so this follows the calls that begin, spread and end a capture. Streams and events are ids.
#pragma once

#include <cstdint>

#include "cupti_library.h"

namespace gpuwhy {

void OnCaptureBegin(uint32_t stream, CUresult result);
void OnCaptureEnd(uint32_t stream, CUresult result);

// A capture spreads to each stream that waits for an event which was recorded in it.
void OnEventRecord(uint32_t stream, uint32_t event);
void OnEventWait(uint32_t stream, uint32_t event);

bool IsAnyCaptureOpen();
// This misses a stream that joined a capture while the window was shut.
bool IsCaptured(uint32_t stream);

}  // namespace gpuwhy

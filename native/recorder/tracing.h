// These two switch tracing on and off, for a whole program or for a part of it.
#pragma once

#include "spool.h"

namespace gpuwhy {

// This throws std::runtime_error with a sentence for the user. `is_injected` says that the driver has loaded the
// recorder as CUDA starts.
void StartTracing(Spool& spool, const char* fallbacks, bool is_injected);

// Writes what CUPTI still holds, and gives it back for other tools. Unless it is also detached, CUPTI goes on
// slowing every launch; detaching is safe only while the GPU is idle and no other thread is inside CUDA.
void StopTracing(Spool& spool, bool detach);

}  // namespace gpuwhy

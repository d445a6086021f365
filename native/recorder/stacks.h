#pragma once

#include "spool.h"

namespace gpuwhy {

// Returns the calling thread's stack as the id of a text in CallSite's format. It has the thread's Python frames or, if
// there are none, its native ones.
uint32_t TakeStack(Spool& spool);

}  // namespace gpuwhy

#pragma once

#include "spool.h"

namespace gpuwhy {

// The calling thread's stack, as the id of a text in CallSite's format: its Python frames, or else its native ones.
uint32_t TakeStack(Spool& spool);

}  // namespace gpuwhy

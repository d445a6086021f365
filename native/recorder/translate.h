// CUPTI's activity records are translated into the spool's own, whose layout does not depend on CUPTI's release.
#pragma once

#include "spool.h"

namespace gpuwhy {

// Adds the records of a buffer, up to its first empty slot, and returns their number.
size_t Translate(Spool& spool, uint8_t* buffer, size_t bytes, Batch& batch);

}  // namespace gpuwhy

// CUPTI's activity records are translated into the spool's own, whose layout does not depend on CUPTI's release.
#pragma once

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

// From CUPTI 13.2 on, green contexts have a kind of record of their own. The headers that this builds with lack it.
inline constexpr auto kGreenContextKind = static_cast<CUpti_ActivityKind>(59);

// Adds the records of a buffer, up to its first empty slot, and returns their number.
size_t Translate(Spool& spool, uint8_t* buffer, size_t bytes, Batch& batch);

}  // namespace gpuwhy

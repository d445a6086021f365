// Turns CUPTI's activity records into spool records.
#pragma once

#include "spool.h"

namespace gpuwhy {

// Starts tracing. Returns whether CUPTI itself times the functions given to cuLaunchHostFunc.
bool StartActivities(Spool& spool);

}  // namespace gpuwhy

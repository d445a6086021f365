// Turns CUPTI's activity records into spool records.
#pragma once

#include "spool.h"

namespace gpuwhy {

void StartActivities(Spool& spool);
void StopActivities();

}  // namespace gpuwhy

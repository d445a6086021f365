// CUPTI's activity records: which are on, and getting them into the spool.
#pragma once

#include "spool.h"

namespace gpuwhy {

// Starts the records of devices, contexts and streams, which stay on between windows.
void StartActivities();
// The records of calls and of the GPU's work. Throws where they cannot be switched on.
void SwitchTimeline(bool on);
void StopActivities();

void CollectActivities(Spool& spool, bool last, Batch& pending);

}  // namespace gpuwhy

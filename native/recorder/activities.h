// CUPTI's activity records: which are on, and getting them into the spool.
#pragma once

#include "spool.h"

namespace gpuwhy {

// Starts the records of devices, contexts and streams, which stay on between windows.
void StartActivities(bool records_from_the_start);
// The records of calls and of the GPU's work. Throws where they cannot be switched on.
void SwitchTimeline(bool on);
void StopActivities();

// Blocks while a launch of the program's waits for room in a full queue.
void FlushActivities(Spool& spool, bool last);
// A flush withholds each buffer that has an unfinished record, and the finished ones with it.
void AddWithheldActivities(Spool& spool, Batch& pending);

}  // namespace gpuwhy

// Where calls come from, and which have not returned.
#pragma once

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

// Watches every call that can block or allocate. Null stops that.
void WatchCalls(CUpti_SubscriberHandle subscriber);
// Watches the next few launches too. A callback on every launch would cost more than its record does.
void SampleLaunches();

void OnCallSite(Spool& spool, CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);
void AddOpenCalls(Spool& spool, Batch& pending);

}  // namespace gpuwhy

// Where calls come from, and which have not returned.
#pragma once

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

void OnCallSite(Spool& spool, CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

}  // namespace gpuwhy

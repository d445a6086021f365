// What activity records leave out: when host functions run, what calls act on, and the edges of graphs.
#pragma once

#include "cupti_library.h"

namespace gpuwhy {

// Takes CUPTI's one subscriber slot. Throws where another tool has it, before anything of that tool's is disturbed.
CUpti_SubscriberHandle Subscribe();

// Its callback must stay on.
bool IsAlwaysWatched(std::string_view function);

}  // namespace gpuwhy

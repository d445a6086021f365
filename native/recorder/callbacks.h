// This collector records what activity records leave out: when host functions run, what calls act on, and the edges
// of graphs.
#pragma once

#include "cupti_library.h"

namespace gpuwhy {

// Takes CUPTI's one subscriber slot. Throws where another tool has it, before anything of that tool's is disturbed.
CUpti_SubscriberHandle Subscribe();

// The callbacks of these functions stay on for the whole recording, so no other collector may switch them off.
bool IsAlwaysWatched(std::string_view function);

}  // namespace gpuwhy

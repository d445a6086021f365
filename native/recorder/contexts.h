// This finds the ids that CUPTI's records have for the contexts that calls name. An id is kNone where it is unknown.
#pragma once

#include <cstdint>

#include "cupti_library.h"

namespace gpuwhy {

// A null context stands for the caller's current one.
uint32_t ContextId(const CUpti_CallbackData& call, CUcontext context);

// CUPTI has no function for the id of a green context, but it announces a new context while the driver makes one.
void OnContextCreated(CUcontext context);
void OnGreenContextCreate(const CUpti_CallbackData& call);
uint32_t GreenContextId(CUgreenCtx context);

}  // namespace gpuwhy

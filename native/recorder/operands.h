// A call's operands are the context, stream, event and graph that it acts on. CUPTI has records of some of these, but
// with those on, every launch costs a third of a microsecond more.
#pragma once

#include <string_view>

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

Operand StreamOperand(const CUpti_CallbackData& call, CUstream stream);
Operand GraphLaunchOperand(const CUpti_CallbackData& call);

// The driver's functions have operands if they record an event, wait or query, map memory, allocate in a stream, or
// copy in batches or between GPUs. AddOperands ignores all others.
bool HasOperands(std::string_view function);
void AddOperands(Spool& spool, const CUpti_CallbackData& call);

}  // namespace gpuwhy

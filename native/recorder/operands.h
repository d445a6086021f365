// A call's operands are the stream and the event that it acts on. CUPTI has records of these, but with those on, every
// launch costs a third of a microsecond more.
#pragma once

#include <string_view>

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

Operand StreamOperand(const CUpti_CallbackData& call, CUstream stream);

// The driver's functions that record an event, wait or query have operands. AddOperands ignores all others.
bool HasOperands(std::string_view function);
void AddOperands(Spool& spool, const CUpti_CallbackData& call);

}  // namespace gpuwhy

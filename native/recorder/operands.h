// The stream and the event that a call acts on. CUPTI has records of these, but with those on, every launch costs a
// third of a microsecond more.
#pragma once

#include <string_view>

#include "cupti_library.h"
#include "spool.h"

namespace gpuwhy {

Operand StreamOperand(const CUpti_CallbackData& call, CUstream stream);

// For the driver's functions that record, wait for or query.
bool HasOperands(std::string_view function);
void AddOperands(Spool& spool, const CUpti_CallbackData& call);

}  // namespace gpuwhy

// Each function of the runtime and driver APIs has a level of interest, which decides what is recorded about it.
#pragma once

#include <string_view>
#include <vector>

#include "cupti_library.h"

namespace gpuwhy {

// The levels are compared, so they must stay in rising order.
enum class Interest {
  kGetter,    // It can neither wait nor launch, and a record would cost more than the call does.
  kOther,     // A light recording leaves it out.
  kOrdering,  // It concerns events, queries, captures or loading.
  kLaunch,
  kBlocking,  // It can wait for the GPU, or it allocates.
};

struct Function {
  std::string_view name;  // A zero byte follows it.
  Interest interest = Interest::kGetter;
};

inline constexpr CUpti_CallbackDomain kApiDomains[] = {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API};

// Returns the domain's functions, indexed by CUPTI's id. CUPTI must have been loaded. Ids were renamed between
// releases, so functions are chosen by name.
const std::vector<Function>& FunctionsOf(CUpti_CallbackDomain domain);

// Drops the suffixes of a variant, so that cudaMemcpy_ptds_v7000 becomes cudaMemcpy.
std::string_view PlainName(std::string_view name);

// A light recording has only the calls that launch, order or wait, and takes no stacks of launches.
bool IsLight();
bool IsRecorded(const Function& function);

}  // namespace gpuwhy

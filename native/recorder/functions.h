// What the recorder does about each function of the runtime and driver APIs.
#pragma once

#include <string_view>
#include <vector>

#include "cupti_library.h"

namespace gpuwhy {

enum class Interest {
  kGetter,    // it can neither wait nor launch, and a record costs more than it does
  kOther,     // left out of a light recording
  kOrdering,  // events, queries, captures and loading
  kLaunch,
  kBlocking,  // it can wait for the GPU, or allocates
};

struct Function {
  std::string_view name;  // ends in a zero byte
  Interest interest = Interest::kGetter;
};

inline constexpr CUpti_CallbackDomain kApiDomains[] = {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API};

// By CUPTI's id. Ids were renamed between releases, so functions are chosen by name. CUPTI must have been loaded.
const std::vector<Function>& FunctionsOf(CUpti_CallbackDomain domain);

// cudaMemcpy_ptds_v7000 is cudaMemcpy.
std::string_view PlainName(std::string_view name);

// A light recording has only the calls that launch, order or wait, and takes no stacks of launches.
bool IsLight();
bool IsRecorded(const Function& function);

}  // namespace gpuwhy

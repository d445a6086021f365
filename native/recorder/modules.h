// Keeps the device code that a program loads beside its spool, for gpuwhy to scan and delete after the run.
#pragma once

#include <string_view>

namespace gpuwhy {

bool WantsModules();

// Call it on the thread that loads the module, whose stack says which library that is for.
void KeepModule(std::string_view cubin);

}  // namespace gpuwhy

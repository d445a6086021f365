#pragma once

#include <cstddef>

namespace gpuwhy {

// Has the C library keep freed memory for the next array, where each would otherwise be fresh from the kernel.
// This and the next change the whole process, and do nothing without glibc.
void KeepFreedMemory();

// Takes the page faults for so many bytes of later allocations on another thread. In a virtual machine they are a third
// of a report's time.
void FaultInAhead(size_t bytes);

}  // namespace gpuwhy

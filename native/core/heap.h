#pragma once

namespace gpuwhy {

// Has the C library keep freed memory for the next array, where each would otherwise be fresh from the kernel.
// This changes the whole process, and does nothing without glibc.
void KeepFreedMemory();

}  // namespace gpuwhy

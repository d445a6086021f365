#pragma once

namespace gpuwhy {

// Makes the C library keep freed memory for the next array, which would otherwise get fresh pages from the kernel.
// This changes the whole process, and does nothing without glibc.
void KeepFreedMemory();

}  // namespace gpuwhy

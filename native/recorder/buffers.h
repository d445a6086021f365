// CUPTI writes its records into buffers that it borrows from this pool.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace gpuwhy {

inline constexpr size_t kBufferBytes = 1 << 20;

// Fills the pool with buffers that are zeroed, and so paged in. CUPTI asks for one on the program's thread, where page
// faults would stall a launch.
void PrepareBuffers();
uint8_t* LendBuffer();
void ReturnBuffer(uint8_t* buffer);

// Visits a copy of each buffer that CUPTI has kept for longer than `overdue`.
void PeekAtBuffers(std::chrono::milliseconds overdue, const std::function<void(uint8_t*)>& visit);

}  // namespace gpuwhy

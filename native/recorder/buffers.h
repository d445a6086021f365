// The buffers that CUPTI writes records into.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

namespace gpuwhy {

inline constexpr size_t kBufferBytes = 1 << 20;

// Zeroed and touched already: CUPTI asks for one on the program's thread, where page faults would stall a launch.
void PrepareBuffers();
uint8_t* LendBuffer();
void ReturnBuffer(uint8_t* buffer);

// Visits a copy of each buffer that CUPTI has kept for longer than `overdue`.
void PeekAtBuffers(std::chrono::milliseconds overdue, const std::function<void(uint8_t*)>& visit);

}  // namespace gpuwhy

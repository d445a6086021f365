#pragma once

#include <cstdint>
#include <string>

namespace gpuwhy {

inline std::string Utf8(const char* text) { return text ? text : ""; }

inline std::string Utf8(const wchar_t* text) {
  std::string bytes;
  for (; text && *text; text++) {
    uint32_t code = *text;
    if (code < 0x80) {
      bytes += static_cast<char>(code);
      continue;
    }
    // The lead byte starts with a one for each byte of the character, and each byte after it carries six bits.
    int tail = 1 + (code >= 0x800) + (code >= 0x10000);
    bytes += static_cast<char>((0xff80 >> tail) | (code >> 6 * tail));
    for (int shift = 6 * (tail - 1); shift >= 0; shift -= 6)
      bytes += static_cast<char>(0x80 | ((code >> shift) & 0x3f));
  }
  return bytes;
}

}  // namespace gpuwhy

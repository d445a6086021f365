#pragma once

#include <cstdint>
#include <string>

namespace gpuwhy {

inline std::string Utf8(const char* text) { return text ? text : ""; }

inline std::string Utf8(const wchar_t* text) {
  std::string bytes;
  for (; text && *text; text++) {
    uint32_t code = *text;
    int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(tail ? (0xff80 >> tail) | (code >> 6 * tail) : code);
    while (tail--) bytes += static_cast<char>(0x80 | ((code >> 6 * tail) & 0x3f));
  }
  return bytes;
}

}  // namespace gpuwhy

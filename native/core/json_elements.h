// Cuts the elements of a long JSON array into batches that a strict parser accepts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

struct JsonBatch {
  std::string text;           // an array of the whole elements found, repaired
  std::vector<int64_t> ends;  // where each of them ends in `text`; one byte lies between two
  size_t consumed = 0;
  int64_t repaired = 0;  // elements
  bool closed = false;   // the array's end was reached
  bool too_deep = false;
};

// `input` starts between two elements. It mends strings with raw backslashes, quotes or control characters, values that
// are missing or bare words, and trailing commas; valid JSON keeps its meaning. The numbers under an element's
// `scaled_keys` become whole thousandths, exactly, since a double cannot hold epoch nanoseconds.
JsonBatch CutJsonElements(std::string_view input, const std::vector<std::string>& scaled_keys, size_t max_depth);

}  // namespace gpuwhy

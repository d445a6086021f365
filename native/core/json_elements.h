// A long JSON array is cut into batches of elements that a strict parser accepts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy {

struct JsonBatch {
  std::string text;           // This is an array of the whole elements that were found, repaired.
  std::vector<int64_t> ends;  // Each element ends here in `text`, and one byte lies between two of them.
  size_t consumed = 0;        // The next batch starts this many bytes into the input.
  int64_t repaired = 0;       // This many elements needed repair.
  bool closed = false;        // The end of the array was reached.
  bool too_deep = false;
};

// `input` starts between two elements. The cutter mends strings with raw backslashes, quotes or control characters,
// values that are missing or bare words, and trailing commas; valid JSON keeps its meaning. The numbers under an
// element's `scaled_keys` become whole thousandths, exactly, since a double cannot hold epoch nanoseconds.
JsonBatch CutJsonElements(std::string_view input, const std::vector<std::string>& scaled_keys, size_t max_depth);

}  // namespace gpuwhy

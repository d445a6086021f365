// Joins and groups on whole columns, each in one pass where NumPy would take several. Row -1 is "none".
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace gpuwhy {

// Any one-dimensional array of integers, with any stride.
struct Column {
  enum Type { kInt8, kInt16, kInt32, kInt64, kUint8, kUint32 };
  char* data;
  ptrdiff_t stride;
  size_t size, width;
  Type type;

  template <typename T>
  T As(size_t row) const {
    T value;
    std::memcpy(&value, data + static_cast<ptrdiff_t>(row) * stride, sizeof value);
    return value;
  }

  // Calls `visit` with a value of the column's type, so that a loop is compiled for each.
  template <typename Visit>
  auto WithType(Visit visit) const {
    if (type == kInt32) return visit(int32_t{});
    if (type == kInt64) return visit(int64_t{});
    if (type == kInt8) return visit(int8_t{});
    if (type == kInt16) return visit(int16_t{});
    return type == kUint8 ? visit(uint8_t{}) : visit(uint32_t{});
  }

  // The same for the two common types only. `Read` takes the others, as `Any`, with a test in each row.
  struct Any {};
  template <typename Visit>
  void WithWideType(Visit visit) const {
    type == kInt32 ? visit(int32_t{}) : type == kInt64 ? visit(int64_t{}) : visit(Any{});
  }

  template <typename T>
  int64_t Read(size_t row) const {
    if constexpr (std::is_same_v<T, Any>) {
      return (*this)[row];
    } else {
      return As<T>(row);
    }
  }

  int64_t operator[](size_t row) const {
    return WithType([&](auto value) -> int64_t { return As<decltype(value)>(row); });
  }
};

using Columns = std::vector<Column>;

// out[i] = values[rows[i]], or missing[0] where that row is negative. Values are copied as bits.
void Gather(const Column& values, const Column& rows, const Column& missing, char* out);

// Adds each value to out[group], or keeps the larger. A negative group counts from the end.
void Scatter(const Column& group, const Column& values, bool adds, int64_t* out, size_t size);

// out[group] becomes the last of the group's rows with the largest value. It starts as -1. Negative groups are skipped.
void LastOfLargest(const Column& group, const Column& values, int32_t* out, size_t size);

bool IsSorted(const Columns& keys);

enum class Match { kEqual, kAtOrBefore, kAtOrAfter };
// For each wanted tuple, the first equal row, the last at or before it, or the first at or after it. All keys but the
// last must be equal. `order` sorts the rows, and is null where they are sorted.
void Search(const Columns& keys, const Column* order, const Columns& wanted, Match match, int32_t* out);

// For rows that are sorted by group.
void RunningMax(const Column& group, const Column& values, int64_t* out);

// Groups are from -1 to `groups` - 1.
void PreviousInGroup(const Column& group, size_t groups, int32_t* out);

// The lower median of each group that has any values.
void Medians(const Column& group, const Column& values, int64_t* out, size_t groups);

// How much of each span from `from` to `to` some sorted, disjoint intervals cover. `before` sums their lengths.
void Covered(const Column& start, const Column& end, const Column& before, const Column& from, const Column& to,
             int64_t* out);

}  // namespace gpuwhy

#include "columns.h"

#include <algorithm>
#include <numeric>

namespace gpuwhy {
namespace {

size_t Checked(int64_t index, size_t size) {
  if (static_cast<uint64_t>(index) >= size) throw std::out_of_range("index out of range");
  return index;
}

// Columns are taken by value: otherwise every store might have changed them.
template <typename Value, typename Row>
void GatherAs(Column values, Column rows, Value missing, Value* out) {
  for (size_t i = 0; i < rows.size; i++) {
    int64_t row = rows.As<Row>(i);
    out[i] = row < 0 ? missing : values.As<Value>(Checked(row, values.size));
  }
}

// The first place that is not `is_before`. Queries mostly come in order, so it looks near the last answer first.
template <typename IsBefore>
size_t PartitionNear(size_t guess, size_t size, IsBefore is_before) {
  size_t low = guess, high = guess;
  if (guess < size && is_before(guess)) {
    low = high = guess + 1;
    for (size_t step = 1; high < size && is_before(high); step *= 2) low = high + 1, high = std::min(size, high + step);
  } else {
    for (size_t step = 1; low > 0 && !is_before(low - 1); step *= 2) high = low - 1, low -= std::min(low, step);
  }
  while (low < high) {
    size_t middle = (low + high) / 2;
    is_before(middle) ? low = middle + 1 : high = middle;
  }
  return low;
}

template <typename Position>
void SearchAs(const Columns& keys, const Column* order, const Columns& wanted, Match match, int32_t* out) {
  const Column positions = keys.back(), wanted_positions = wanted.back();
  const size_t size = positions.size, groups = keys.size() - 1;
  auto row_at = [=](size_t place) { return order ? Checked((*order)[place], size) : place; };
  std::vector<int64_t> group(groups);
  auto compare_group = [&](size_t place) {
    for (size_t key = 0; key < groups; key++) {
      if (int64_t value = keys[key][row_at(place)]; value != group[key]) return value < group[key] ? -1 : 1;
    }
    return 0;
  };
  size_t first = 0, stop = size, place = 0;  // the places of the current group, and the last answer within it
  for (size_t i = 0; i < wanted_positions.size; i++) {
    bool is_new_group = i == 0;
    for (size_t key = 0; key < groups; key++) {
      int64_t value = wanted[key][i];
      is_new_group |= value != group[key];
      group[key] = value;
    }
    if (is_new_group) {
      first = PartitionNear(first, size, [&](size_t at) { return compare_group(at) < 0; });
      stop = PartitionNear(stop, size, [&](size_t at) { return compare_group(at) <= 0; });
      place = std::min(place, stop - first);
    }
    int64_t position = wanted_positions[i];
    auto position_at = [=](size_t at) -> int64_t { return positions.As<Position>(row_at(first + at)); };
    if (match == Match::kAtOrBefore) {
      place = PartitionNear(place, stop - first, [=](size_t at) { return position_at(at) <= position; });
      out[i] = place ? row_at(first + place - 1) : -1;
    } else {
      place = PartitionNear(place, stop - first, [=](size_t at) { return position_at(at) < position; });
      bool is_found = first + place < stop && (match == Match::kAtOrAfter || position_at(place) == position);
      out[i] = is_found ? row_at(first + place) : -1;
    }
  }
}

}  // namespace

void Gather(const Column& values, const Column& rows, const Column& missing, char* out) {
  rows.WithType([&](auto row) {
    auto gather = [&](auto bits) {
      using Bits = decltype(bits);
      GatherAs<Bits, decltype(row)>(values, rows, missing.As<Bits>(0), reinterpret_cast<Bits*>(out));
    };
    if (values.width > 2) return values.width == 8 ? gather(int64_t{}) : gather(int32_t{});
    return values.width == 2 ? gather(int16_t{}) : gather(int8_t{});
  });
}

void Scatter(const Column& group, const Column& values, bool adds, int64_t* out, size_t size) {
  group.WithType([=](auto index) {
    for (size_t row = 0; row < group.size; row++) {
      int64_t place = group.As<decltype(index)>(row), value = values[row];
      int64_t& slot = out[Checked(place < 0 ? place + size : place, size)];
      slot = adds ? static_cast<int64_t>(static_cast<uint64_t>(slot) + value) : std::max(slot, value);
    }
  });
}

bool IsSorted(const Columns& keys) {
  for (size_t row = 1; row < keys[0].size; row++) {
    for (const Column& key : keys) {
      int64_t before = key[row - 1], now = key[row];
      if (before > now) return false;
      if (before < now) break;
    }
  }
  return true;
}

void Search(const Columns& keys, const Column* order, const Columns& wanted, Match match, int32_t* out) {
  keys.back().WithType([&](auto position) { SearchAs<decltype(position)>(keys, order, wanted, match, out); });
}

void RunningMax(const Column& group, const Column& values, int64_t* out) {
  for (size_t row = 0; row < group.size; row++) {
    out[row] = row && group[row] == group[row - 1] ? std::max(out[row - 1], values[row]) : values[row];
  }
}

void PreviousInGroup(const Column& group, size_t groups, int32_t* out) {
  std::vector<int32_t> last(groups + 1, -1);
  for (size_t row = 0; row < group.size; row++) {
    int32_t& slot = last[Checked(group[row] + 1, last.size())];
    out[row] = slot;
    slot = row;
  }
}

void Medians(const Column& group, const Column& values, int64_t* out, size_t groups) {
  std::vector<uint32_t> first(groups + 1);
  for (size_t row = 0; row < group.size; row++) first[Checked(group[row], groups)]++;
  std::partial_sum(first.begin(), first.end(), first.begin());
  std::vector<int64_t> grouped(group.size);
  for (size_t row = 0; row < group.size; row++) grouped[--first[group[row]]] = values[row];
  for (size_t one = 0; one < groups; one++) {
    auto begin = grouped.begin() + first[one], end = grouped.begin() + first[one + 1];
    if (begin == end) continue;
    auto middle = begin + (end - begin - 1) / 2;
    std::nth_element(begin, middle, end);
    out[one] = *middle;
  }
}

void Covered(const Column& start, const Column& end, const Column& before, const Column& from, const Column& to,
             int64_t* out) {
  size_t begun = 0;
  auto until = [&, start](int64_t time) {
    begun = PartitionNear(begun, start.size, [&](size_t at) { return start[at] <= time; });
    return before[begun] - (begun ? std::max<int64_t>(end[begun - 1] - time, 0) : 0);
  };
  for (size_t row = 0; row < from.size; row++) {
    int64_t skipped = until(from[row]);
    out[row] = until(to[row]) - skipped;
  }
}

}  // namespace gpuwhy

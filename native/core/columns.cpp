#include "columns.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "core.h"
#include "halves.h"

namespace gpuwhy {
namespace {

// Columns are taken by value: otherwise every store might have changed them.
template <typename Value, typename Row>
void GatherAs(Column values, Column rows, Value missing, Value* out, size_t first, size_t stop) {
  for (size_t i = first; i < stop; i++) {
    int64_t row = rows.As<Row>(i);
    if (static_cast<uint64_t>(row) < values.size) {
      out[i] = values.As<Value>(row);
    } else {
      if (row >= 0) throw std::out_of_range("index out of range");
      out[i] = missing;
    }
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

template <typename Position, typename Wanted, Match match>
void SearchAs(const Columns& keys, const Column* order, const Columns& wanted, int32_t* out, size_t from, size_t to) {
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
  for (size_t i = from; i < to; i++) {
    bool is_new_group = false;
    for (size_t key = 0; key < groups; key++) {
      int64_t value = wanted[key][i];
      is_new_group |= value != group[key] || i == from;
      group[key] = value;
    }
    if (is_new_group) {
      first = PartitionNear(first, size, [&](size_t at) { return compare_group(at) < 0; });
      stop = PartitionNear(stop, size, [&](size_t at) { return compare_group(at) <= 0; });
      place = std::min(place, stop - first);
    }
    int64_t position = wanted_positions.Read<Wanted>(i);
    auto position_at = [=](size_t at) -> int64_t { return positions.Read<Position>(row_at(first + at)); };
    if constexpr (match == Match::kAtOrBefore) {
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
      InHalves(rows.size, [&](size_t first, size_t stop) {
        GatherAs<Bits, decltype(row)>(values, rows, missing.As<Bits>(0), reinterpret_cast<Bits*>(out), first, stop);
      });
    };
    if (values.width > 2) return values.width == 8 ? gather(int64_t{}) : gather(int32_t{});
    return values.width == 2 ? gather(int16_t{}) : gather(int8_t{});
  });
}

void Scatter(const Column& group, const Column& values, bool adds, int64_t* out, size_t size) {
  group.WithWideType([=](auto index) {
    values.WithWideType([=](auto type) {
      const Column places = group, numbers = values;
      for (size_t row = 0; row < places.size; row++) {
        int64_t place = places.Read<decltype(index)>(row), value = numbers.Read<decltype(type)>(row);
        int64_t& slot = out[Checked(place < 0 ? place + size : place, size)];
        slot = adds ? static_cast<int64_t>(static_cast<uint64_t>(slot) + value) : std::max(slot, value);
      }
    });
  });
}

void LastOfLargest(const Column& groups, const Column& numbers, int32_t* out, size_t size) {
  const Column group = groups, values = numbers;
  for (size_t row = 0; row < group.size; row++) {
    if (group[row] < 0) continue;
    int32_t& best = out[Checked(group[row], size)];
    if (best < 0 || values[row] >= values[Checked(best, values.size)]) best = row;
  }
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
  keys.back().WithWideType([&](auto position) {
    wanted.back().WithWideType([&](auto query) {
      using Position = decltype(position);
      using Wanted = decltype(query);
      auto search = match == Match::kEqual        ? SearchAs<Position, Wanted, Match::kEqual>
                    : match == Match::kAtOrBefore ? SearchAs<Position, Wanted, Match::kAtOrBefore>
                                                  : SearchAs<Position, Wanted, Match::kAtOrAfter>;
      InHalves(wanted[0].size, [&](size_t from, size_t to) { search(keys, order, wanted, out, from, to); });
    });
  });
}

void RunningMax(const Column& groups, const Column& numbers, int64_t* out) {
  const Column group = groups, values = numbers;
  int64_t current = 0, most = 0;
  for (size_t row = 0; row < group.size; row++) {
    int64_t ours = group[row], value = values[row];
    out[row] = most = row && ours == current ? std::max(most, value) : value;
    current = ours;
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
  std::unique_ptr<int64_t[]> grouped(new int64_t[group.size]);
  values.WithWideType([&, values](auto type) {
    if (!group.stride && group.size) {
      std::fill(first.begin() + Checked(group[0], groups) + 1, first.end(), group.size);
      for (size_t row = 0; row < values.size; row++) grouped[row] = values.Read<decltype(type)>(row);
      return;
    }
    for (size_t row = 0; row < group.size; row++) first[Checked(group[row], groups)]++;
    std::partial_sum(first.begin(), first.end(), first.begin());
    for (size_t row = 0; row < group.size; row++) grouped[--first[group[row]]] = values.Read<decltype(type)>(row);
  });
  for (size_t one = 0; one < groups; one++) {
    size_t size = first[one + 1] - first[one];
    if (size == 0) continue;
    int64_t* members = &grouped[first[one]];
    int64_t* middle = members + (size - 1) / 2;
    std::nth_element(members, middle, members + size);
    out[one] = *middle;
  }
}

void Covered(const Column& start, const Column& end, const Column& before, const Column& from, const Column& to,
             int64_t* out) {
  InHalves(from.size, [=](size_t first, size_t stop) {
    size_t begun = 0;
    int64_t idle_from = 1, idle_until = 0;  // the gap that the last span ended in
    auto until = [&](int64_t time) {
      begun = PartitionNear(begun, start.size, [&](size_t at) { return start[at] <= time; });
      return before[begun] - (begun ? std::max<int64_t>(end[begun - 1] - time, 0) : 0);
    };
    for (size_t row = first; row < stop; row++) {
      int64_t opens = from[row], closes = to[row];
      out[row] = 0;
      if (idle_from <= opens && opens <= closes && closes <= idle_until) continue;
      int64_t skipped = until(opens);
      out[row] = std::max<int64_t>(until(closes) - skipped, 0);
      idle_from = begun ? end[begun - 1] : INT64_MIN, idle_until = begun < start.size ? start[begun] : INT64_MAX;
    }
  });
}

}  // namespace gpuwhy

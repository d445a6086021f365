#include <algorithm>
#include <limits>

#include "core.h"

namespace gpuwhy {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

// Settles each row's demand and release so that the resource is never over its capacity.
void FitTurns(Times ready, Times start, Times end, int32_t capacity, int64_t handover, Shares& shares) {
  // wanted_from[row] is the earliest time at which that row or a later one was ready.
  std::vector<int64_t> wanted_from(start.size + 1, kNever);
  for (size_t row = start.size; row-- > 0;) wanted_from[row] = std::min(wanted_from[row + 1], ready[row]);

  std::vector<int32_t> holders;
  int32_t used = 0;
  for (size_t row = 0; row < start.size; row++) {
    auto release = [&](int32_t holder, int64_t time) {
      shares.release[holder] = time;
      used -= shares.demand[holder];
      int32_t& blocker = shares.blocker[row];
      if (time == start[row] && (blocker < 0 || end[holder] > end[blocker])) blocker = holder;
    };
    std::sort(holders.begin(), holders.end(), [&](int32_t a, int32_t b) { return end[a] > end[b]; });
    while (!holders.empty() && end[holders.back()] <= start[row]) {
      // While something waits, the short gap between two turns is not free time.
      int64_t ended = end[holders.back()];
      bool is_handover = wanted_from[row] < ended && start[row] - ended <= handover;
      release(holders.back(), is_handover ? start[row] : ended);
      holders.pop_back();
    }
    // If the row started although there was no room, the holders that end before it were on their way out.
    while (used + shares.demand[row] > capacity && !holders.empty() && end[holders.back()] <= end[row]) {
      release(holders.back(), start[row]);
      holders.pop_back();
    }
    // Beside the holders that outlast it, the row had only what they left.
    shares.demand[row] = end[row] > start[row] ? std::min(shares.demand[row], capacity - used) : 0;
    if (shares.demand[row] == 0) continue;
    used += shares.demand[row];
    holders.push_back(row);
  }
}

// Finds for each row since when the resource had been too full for it.
void FindFullSpans(Times start, int32_t capacity, Shares& shares) {
  // Each change is a time and the amount that was taken or, if negative, given back.
  std::vector<std::pair<int64_t, int32_t>> changes(2 * start.size);
  auto by_time = [](auto& a, auto& b) { return a.first < b.first; };
  auto releases = changes.begin() + start.size;
  for (size_t row = 0; row < start.size; row++) {
    changes[row] = {start[row], shares.demand[row]};
    releases[row] = {shares.release[row], -shares.demand[row]};
  }
  if (!std::is_sorted(releases, changes.end(), by_time)) std::sort(releases, changes.end(), by_time);
  std::inplace_merge(changes.begin(), releases, changes.end(), by_time);

  // This stack holds the use and the end of each span so far that was emptier than every later one, so the uses rise.
  std::vector<std::pair<int32_t, int64_t>> lows;
  int32_t used = 0;
  size_t row = 0;
  for (size_t next = 0; next < changes.size();) {
    int64_t now = changes[next].first;
    while (!lows.empty() && lows.back().first >= used) lows.pop_back();
    lows.emplace_back(used, now);
    for (; row < start.size && start[row] == now; row++) {
      auto too_full = std::upper_bound(lows.begin(), lows.end(), std::pair(capacity - shares.demand[row], kNever));
      shares.full_from[row] = std::prev(too_full)->second;
    }
    for (; next < changes.size() && changes[next].first == now; next++) used += changes[next].second;
  }
}

}  // namespace

Shares ShareResource(Times ready, Times start, Times end, Indexes demand, int32_t capacity, int64_t handover) {
  Shares shares{{demand.data, demand.data + demand.size},
                {end.data, end.data + end.size},
                std::vector<int64_t>(start.size),
                std::vector<int32_t>(start.size, -1)};
  FitTurns(ready, start, end, capacity, handover, shares);
  FindFullSpans(start, capacity, shares);
  // Rows that start at one instant were let in by the same release.
  for (size_t row = 1; row < start.size; row++) {
    if (shares.blocker[row] < 0 && start[row] == start[row - 1]) shares.blocker[row] = shares.blocker[row - 1];
  }
  return shares;
}

}  // namespace gpuwhy

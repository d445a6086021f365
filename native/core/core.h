// The loops that cannot be written on whole columns. They hold no rule about CUDA: Python passes those in as numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

namespace gpuwhy {

inline size_t Checked(int64_t index, size_t size) {
  if (static_cast<uint64_t>(index) >= size) throw std::out_of_range("index out of range");
  return index;
}

template <typename T>
struct View {
  const T* data;
  size_t size;
  T operator[](size_t index) const { return data[index]; }
};

using Times = View<int64_t>;
using Indexes = View<int32_t>;

// A claim takes `demand` of a resource's capacity when its node happens, and keeps it for `hold`.
// Of several that wait for one resource, the one listed first goes first.
struct Claims {
  Indexes node, resource, demand;
  Times hold;
  int32_t capacity;
};

// Most nodes have an edge of their own, kept by node, where the source -1 is none. An edge to -1 is left out.
// `recorded` and the own edges may end early: later nodes were recorded at 0, and have none.
struct Network {
  Times recorded;
  Indexes own_source;
  Times own_lag;
  Indexes source, target;
  Times lag;

  int64_t RecordedAt(size_t node) const { return node < recorded.size ? recorded[node] : 0; }
};

struct Schedule {
  size_t nodes;
  int64_t* time;
  int32_t* edge;  // may be null. Per node: the edge that set its time, -2 for its own, or -1
};

// The earliest time of every node. A node with no edge into it stays at its recorded time.
// Returns, per claim, the claim whose release it waited for, or -1.
std::vector<int32_t> Reschedule(const Network& network, const Claims& claims, Schedule result);

// Where nothing claims a resource, one order of the work serves any lags, and makes the times three times cheaper.
// A step is a node, which follows the edges into it, each written as ~edge. False if there is a cycle.
bool OrderSteps(size_t nodes, Indexes own_source, Indexes source, Indexes target, int32_t* steps);

// `time` holds the lags of the nodes' own edges, and each is replaced with its node's time.
void Sweep(Indexes steps, Times recorded, Indexes own_source, Indexes source, Times lag, View<bool> is_alive,
           int64_t* time, size_t nodes);

struct Shares {
  std::vector<int32_t> demand;     // what it can have had, given the others
  std::vector<int64_t> release;    // when it made room
  std::vector<int64_t> full_from;  // since when there had been no room for it; its start if there was
  std::vector<int32_t> blocker;    // whose release let it start, or -1
};

// Explains recorded starts on one resource as turns that fit its capacity. Rows are sorted by start.
Shares ShareResource(Times ready, Times start, Times end, Indexes demand, int32_t capacity, int64_t handover);

struct Segments {
  std::vector<int32_t> walk, node;
  std::vector<int64_t> length;
};

// Follows `previous` back from each node in `from`, and splits the time between its floor and its ceiling by the node
// that each part leads up to. Time after the first node has node -1, and time before a cycle -2. Nodes of one `pool`,
// other than -1, share a segment in each walk. `pool` may be empty.
Segments WalkBack(Indexes previous, Times time, View<int8_t> pool, Indexes from, Times floor, Times ceiling);

// For each interval, the first lane of its group that is free at its start or, with `may_nest`, that encloses it.
// Rows are sorted by group and start, the longer first.
std::vector<int32_t> AssignLanes(Indexes group, Times start, Times end, bool may_nest);

// For each position, the length of the longest common prefix of the sequence and its suffix from there.
std::vector<int32_t> PrefixMatches(Times sequence);

}  // namespace gpuwhy

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>
#include <set>

#include "core.h"

namespace gpuwhy {
namespace {

// Nodes without a claim are settled as soon as their sources are. Only claims go through the clock, so an edge with a
// negative lag, such as that to an overlapping kernel, is still known in time.
class Scheduler {
 public:
  Scheduler(Times recorded, Indexes source, Indexes target, Times lag, const Claims& claims)
      : recorded_(recorded),
        target_(target),
        lag_(lag),
        claims_(claims),
        first_out_(recorded.size + 1),
        out_(source.size),
        unmet_(recorded.size),
        claim_of_(recorded.size, -1) {
    for (size_t edge = 0; edge < source.size; edge++) {
      first_out_[source[edge]]++;
      unmet_[target[edge]]++;
    }
    std::partial_sum(first_out_.begin(), first_out_.end(), first_out_.begin());
    for (size_t edge = source.size; edge-- > 0;) out_[--first_out_[source[edge]]] = edge;
    for (size_t claim = 0; claim < claims.node.size; claim++) {
      claim_of_[claims.node[claim]] = claim;
      if (static_cast<size_t>(claims.resource[claim]) >= resources_.size())
        resources_.resize(claims.resource[claim] + 1);
    }
    result_.time.assign(recorded.size, std::numeric_limits<int64_t>::min());
    result_.edge.assign(recorded.size, -1);
    result_.blocker.assign(claims.node.size, -1);
  }

  Schedule Run() && {
    for (size_t node = 0; node < recorded_.size; node++) {
      if (unmet_[node] == 0) Force(node);
    }
    Drain();
    if (settled_ < recorded_.size) BreakCycles();
    return std::move(result_);
  }

 private:
  struct Event {
    int64_t time;
    int32_t claim;
    bool is_release;
    bool operator<(const Event& other) const { return time > other.time; }
  };
  struct Resource {
    int32_t used = 0, last_released = -1;
    std::set<int32_t> waiting;
  };

  void Force(int32_t node) {
    if (result_.edge[node] < 0) result_.time[node] = recorded_[node];
    unmet_[node] = 0;
    Unblock(node);
  }

  void Unblock(int32_t node) {
    if (claim_of_[node] < 0) return work_.push_back(node);
    events_.push({result_.time[node], claim_of_[node], false});
  }

  void Drain() {
    for (Propagate(); !events_.empty(); Propagate()) {
      int64_t now = events_.top().time;
      touched_.clear();
      for (; !events_.empty() && events_.top().time == now; events_.pop()) Apply(events_.top());
      for (int32_t resource : touched_) Admit(resources_[resource], now);
    }
  }

  void Propagate() {
    while (!work_.empty()) {
      int32_t node = work_.back();
      work_.pop_back();
      settled_++;
      for (int32_t slot = first_out_[node]; slot < first_out_[node + 1]; slot++) {
        int32_t edge = out_[slot], next = target_[edge];
        if (unmet_[next] == 0) continue;
        if (int64_t time = result_.time[node] + lag_[edge]; time > result_.time[next]) {
          result_.time[next] = time;
          result_.edge[next] = edge;
        }
        if (--unmet_[next] == 0) Unblock(next);
      }
    }
  }

  void Apply(const Event& event) {
    Resource& resource = resources_[claims_.resource[event.claim]];
    touched_.push_back(claims_.resource[event.claim]);
    if (event.is_release) {
      resource.used -= claims_.demand[event.claim];
      resource.last_released = event.claim;
    } else {
      resource.waiting.insert(event.claim);
    }
  }

  void Admit(Resource& resource, int64_t now) {
    for (auto waiter = resource.waiting.begin();
         waiter != resource.waiting.end() && resource.used < claims_.capacity;) {
      int32_t claim = *waiter, node = claims_.node[claim];
      if (resource.used + claims_.demand[claim] > claims_.capacity) {
        ++waiter;
        continue;
      }
      waiter = resource.waiting.erase(waiter);
      resource.used += claims_.demand[claim];
      if (now > result_.time[node]) {
        result_.time[node] = now;
        result_.blocker[claim] = resource.last_released;
      }
      events_.push({result_.time[node] + claims_.hold[claim], claim, true});
      work_.push_back(node);
    }
  }

  // Only contradictory timestamps make a cycle. It is cut at the node that was recorded first.
  void BreakCycles() {
    std::vector<int32_t> stuck;
    for (size_t node = 0; node < recorded_.size; node++) {
      if (unmet_[node] > 0) stuck.push_back(node);
    }
    std::stable_sort(stuck.begin(), stuck.end(), [&](int32_t a, int32_t b) { return recorded_[a] < recorded_[b]; });
    for (int32_t node : stuck) {
      if (unmet_[node] == 0) continue;
      Force(node);
      Drain();
    }
  }

  Times recorded_;
  Indexes target_;
  Times lag_;
  const Claims& claims_;
  std::vector<int32_t> first_out_, out_, unmet_, claim_of_, work_, touched_;
  std::vector<Resource> resources_;
  std::priority_queue<Event> events_;
  size_t settled_ = 0;
  Schedule result_;
};

}  // namespace

Schedule Reschedule(Times recorded, Indexes source, Indexes target, Times lag, const Claims& claims) {
  return Scheduler(recorded, source, target, lag, claims).Run();
}

}  // namespace gpuwhy

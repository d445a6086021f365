#include <algorithm>
#include <limits>
#include <memory>
#include <queue>

#include "core.h"

namespace gpuwhy {
namespace {

// Nodes without a claim are settled as soon as their sources are. Only claims go through the clock, so an edge with a
// negative lag, such as that to an overlapping kernel, is still known in time.
class Scheduler {
 public:
  Scheduler(const Network& network, const Claims& claims, Schedule result)
      : network_(network),
        claims_(claims),
        result_(result),
        first_out_(result.nodes, -1),
        next_out_(new int32_t[network.own_source.size + network.source.size]),
        unmet_(result.nodes),
        claim_of_(claims.node.size ? result.nodes : 0, -1),
        blocker_(claims.node.size, -1) {
    // Own edges are numbered as their nodes are, and the others after them. Each list comes out in rising order.
    int32_t own_edges = network.own_source.size;
    for (int32_t edge = network.source.size; edge-- > 0;) {
      if (network.target[edge] >= 0) Link(own_edges + edge, network.source[edge], network.target[edge]);
    }
    for (int32_t node = own_edges; node-- > 0;) {
      if (network.own_source[node] >= 0) Link(node, network.own_source[node], node);
    }
    for (size_t claim = 0; claim < claims.node.size; claim++) {
      claim_of_[claims.node[claim]] = claim;
      resources_.resize(std::max<size_t>(resources_.size(), claims.resource[claim] + 1));
    }
    std::fill_n(result.time, result.nodes, kUnset);
    if (result.edge) std::fill_n(result.edge, result.nodes, -1);
  }

  std::vector<int32_t> Run() && {
    for (size_t node = 0; node < result_.nodes; node++) {
      if (unmet_[node] == 0) Force(node);
    }
    Drain();
    if (settled_ < result_.nodes) BreakCycles();
    return std::move(blocker_);
  }

 private:
  struct Event {
    int64_t time;
    int32_t claim;
    bool is_release;
    // The queue gives the greatest event first, which must be the earliest.
    bool operator<(const Event& other) const { return time > other.time; }
  };
  struct Resource {
    int32_t used = 0;
    int32_t last_released = -1;
    std::vector<int32_t> waiting;  // These claims are kept in rising order, which is that of their priority.
  };
  static constexpr int64_t kUnset = std::numeric_limits<int64_t>::min();

  void Link(int32_t edge, int32_t source, int32_t target) {
    next_out_[edge] = first_out_[source];
    first_out_[source] = edge;
    unmet_[target]++;
  }

  // Makes the node ready, whatever edges into it are still unmet.
  void Force(int32_t node) {
    if (result_.time[node] == kUnset) result_.time[node] = network_.RecordedAt(node);
    unmet_[node] = 0;
    if (!QueueClaim(node)) work_.push_back(node);
  }

  // Queues the node's claim, and returns false if it has none.
  bool QueueClaim(int32_t node) {
    if (claim_of_.empty() || claim_of_[node] < 0) return false;
    events_.push({result_.time[node], claim_of_[node], false});
    return true;
  }

  void Drain() {
    Propagate();
    while (!events_.empty()) {
      int64_t now = events_.top().time;
      touched_.clear();
      while (!events_.empty() && events_.top().time == now) {
        Apply(events_.top());
        events_.pop();
      }
      for (int32_t resource : touched_) Admit(resources_[resource], now);
      Propagate();
    }
  }

  void Propagate() {
    const Network network = network_;
    const int32_t own_edges = network.own_source.size;
    int64_t* time = result_.time;
    while (!work_.empty()) {
      int32_t node = work_.back();
      work_.pop_back();
      // Most nodes release just one other, which is then followed without the stack.
      while (node >= 0) {
        int32_t released = -1;
        settled_++;
        int64_t now = time[node];
        for (int32_t edge = first_out_[node]; edge >= 0; edge = next_out_[edge]) {
          bool is_own = edge < own_edges;
          int32_t next = is_own ? edge : network.target[edge - own_edges];
          if (unmet_[next] == 0) continue;
          int64_t then = now + (is_own ? network.own_lag[edge] : network.lag[edge - own_edges]);
          if (then > time[next]) {
            time[next] = then;
            if (result_.edge) result_.edge[next] = is_own ? kOwnEdge : edge - own_edges;
          }
          unmet_[next]--;
          if (unmet_[next] > 0 || QueueClaim(next)) continue;
          if (released >= 0) work_.push_back(released);
          released = next;
        }
        node = released;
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
      resource.waiting.insert(std::upper_bound(resource.waiting.begin(), resource.waiting.end(), event.claim),
                              event.claim);
    }
  }

  void Admit(Resource& resource, int64_t now) {
    auto waiter = resource.waiting.begin();
    while (waiter != resource.waiting.end() && resource.used < claims_.capacity) {
      int32_t claim = *waiter;
      int32_t node = claims_.node[claim];
      if (resource.used + claims_.demand[claim] > claims_.capacity) {
        ++waiter;
        continue;
      }
      waiter = resource.waiting.erase(waiter);
      resource.used += claims_.demand[claim];
      if (now > result_.time[node]) {
        result_.time[node] = now;
        blocker_[claim] = resource.last_released;
      }
      events_.push({result_.time[node] + claims_.hold[claim], claim, true});
      work_.push_back(node);
    }
  }

  // Only contradictory timestamps make a cycle. It is cut at the node that was recorded first.
  void BreakCycles() {
    std::vector<int32_t> stuck;
    for (size_t node = 0; node < result_.nodes; node++) {
      if (unmet_[node] > 0) stuck.push_back(node);
    }
    std::stable_sort(stuck.begin(), stuck.end(),
                     [&](int32_t a, int32_t b) { return network_.RecordedAt(a) < network_.RecordedAt(b); });
    for (int32_t node : stuck) {
      if (unmet_[node] == 0) continue;
      Force(node);
      Drain();
    }
  }

  const Network& network_;
  const Claims& claims_;
  Schedule result_;
  // The edges out of a node are a linked list, which starts at first_out_[node] and goes on at next_out_[edge].
  std::vector<int32_t> first_out_;
  std::unique_ptr<int32_t[]> next_out_;
  std::vector<int32_t> unmet_;     // Each node still waits for this many edges.
  std::vector<int32_t> claim_of_;  // This is indexed by node, and is empty where there are no claims.
  std::vector<int32_t> blocker_;
  std::vector<int32_t> work_;     // These nodes have their time, and their edges are yet to be followed.
  std::vector<int32_t> touched_;  // These resources had an event at the current time.
  std::vector<Resource> resources_;
  std::priority_queue<Event> events_;
  size_t settled_ = 0;
};

}  // namespace

std::vector<int32_t> Reschedule(const Network& network, const Claims& claims, Schedule result) {
  return Scheduler(network, claims, result).Run();
}

}  // namespace gpuwhy

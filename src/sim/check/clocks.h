// Vector clocks: what each thread is sure has happened, whatever the schedule.
//
// A clock has a component for each thread of the cluster, which counts its warp's epochs, and one
// for each mbarrier, which counts completed phases. The lanes of a warp share one clock until some
// of them wait where others do not.
#pragma once

#include <array>
#include <vector>

#include "sim/run.h"

namespace pavo::sim {

constexpr int gates_per_block = 16;

/// Each clock is kept three times.
enum class Domain : uint8_t {
  Hardware,  ///< All that the device orders.
  Fenced,    ///< The part of that which a proxy fence has made visible to TMA and wgmma.
  Language,  ///< What the author may rely on: no barrier of the compiler's counts.
};

using Epoch = uint32_t;
using Clock = std::vector<Epoch>;

class Clocks {
 public:
  explicit Clocks(const Run& run);

  void begin_cluster();

  size_t width() const { return width_; }
  Clock fresh() const { return Clock(domains * width_); }
  static int thread_component(int warp, int lane) { return warp * warp_size + lane; }
  int mbarrier_component(int mbarrier) const { return threads_ + mbarrier; }

  Epoch epoch(const Warp& warp) const { return warps_[warp.number].epoch; }
  /// The last epoch whose accesses a warp barrier has ordered among the warp's own lanes.
  Epoch joined(const Warp& warp) const { return warps_[warp.number].joined; }
  bool lanes_agree(const Warp& warp) const { return warps_[warp.number].views.size() == 1; }
  const Epoch* known(const Warp& warp, int lane, Domain domain) const {
    const State& state = warps_[warp.number];
    return state.views[state.view_of[lane]].data() + static_cast<size_t>(domain) * width_;
  }

  /// Adds what these lanes have done and know to `clock`, and starts a new epoch.
  void publish(const Warp& warp, LaneMask lanes, Clock& clock, bool scratch_only = false);
  void acquire(const Warp& warp, LaneMask lanes, const Clock& clock, bool scratch_only = false);

  void arrive_at_gate(const Warp& warp, int gate, bool scratch_only);
  void open_gate(int gate, const std::vector<Warp*>& waiting);
  /// A warp barrier. Unless it is a `pv.sync()`, it does not order operations on tiles.
  void join_lanes(const Warp& warp, bool scratch_only, bool is_sync);
  void fence(const Warp& warp);

 private:
  static constexpr size_t domains = 3;
  struct State {
    std::vector<Clock> views;
    std::array<uint8_t, warp_size> view_of = {};
    Epoch epoch = 1;
    Epoch joined = 0;
    bool at_scratch_gate = false;
  };

  Epoch* part(Clock& clock, Domain domain) const {
    return clock.data() + static_cast<size_t>(domain) * width_;
  }
  void join(Clock& into, const Clock& from, bool scratch_only) const;
  /// The views of these lanes, as a bit each. Splits those that other lanes share.
  static uint32_t own_views(State& state, LaneMask lanes);
  static void merge_equal_views(State& state);

  int threads_;
  size_t width_;
  std::vector<State> warps_;
  std::vector<Clock> gates_;
};

}  // namespace pavo::sim

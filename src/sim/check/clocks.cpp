#include "sim/check/clocks.h"

#include <algorithm>

namespace pavo::sim {
namespace {

void raise(Epoch* into, const Epoch* from, size_t count) {
  for (size_t i = 0; i < count; ++i) into[i] = into[i] < from[i] ? from[i] : into[i];
}

}  // namespace

Clocks::Clocks(const Run& run)
    : threads_(run.warps_per_cluster() * warp_size),
      width_(threads_ + run.mbarriers_per_block() * run.program.launch.cluster),
      warps_(run.warps_per_cluster()),
      gates_(gates_per_block * run.program.launch.cluster + 1) {}

void Clocks::begin_cluster() {
  for (State& state : warps_) state = {.views = {fresh()}};
  for (Clock& gate : gates_) gate.clear();
}

void Clocks::join(Clock& into, const Clock& from, bool scratch_only) const {
  raise(into.data(), from.data(), (scratch_only ? domains - 1 : domains) * width_);
}

uint32_t Clocks::own_views(State& state, LaneMask lanes) {
  uint32_t inside = 0;
  uint32_t outside = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    (has_lane(lanes, lane) ? inside : outside) |= 1U << state.view_of[lane];
  }
  for_each_bit(inside & outside, [&](int shared) {
    state.views.push_back(state.views[shared]);
    for_each_bit(~lanes, [&](int lane) {
      if (state.view_of[lane] != shared) return;
      state.view_of[lane] = static_cast<uint8_t>(state.views.size() - 1);
    });
  });
  return inside;
}

void Clocks::merge_equal_views(State& state) {
  const auto same = [&](const Clock& view) { return view == state.views[0]; };
  if (!std::all_of(state.views.begin() + 1, state.views.end(), same)) return;
  state.views.resize(1);
  state.view_of.fill(0);
}

void Clocks::publish(const Warp& warp, LaneMask lanes, Clock& clock, bool scratch_only) {
  State& state = warps_[warp.number];
  uint32_t views = 0;
  for_each_bit(lanes, [&](int lane) { views |= 1U << state.view_of[lane]; });
  for_each_bit(views, [&](int view) { join(clock, state.views[view], scratch_only); });
  Epoch* hardware = part(clock, Domain::Hardware) + thread_component(warp.number, 0);
  Epoch* language = part(clock, Domain::Language) + thread_component(warp.number, 0);
  for_each_bit(lanes, [&](int lane) { hardware[lane] = state.epoch; });
  for (int lane = 0; lane < warp_size && !scratch_only; ++lane) {
    language[lane] = std::max(language[lane], has_lane(lanes, lane) ? state.epoch : state.joined);
  }
  ++state.epoch;
}

void Clocks::acquire(const Warp& warp, LaneMask lanes, const Clock& clock, bool scratch_only) {
  State& state = warps_[warp.number];
  for_each_bit(own_views(state, lanes),
               [&](int view) { join(state.views[view], clock, scratch_only); });
  if (lanes == all_lanes) merge_equal_views(state);
}

void Clocks::arrive_at_gate(const Warp& warp, int gate, bool scratch_only) {
  gates_[gate].resize(domains * width_);
  warps_[warp.number].at_scratch_gate = scratch_only;
  publish(warp, all_lanes, gates_[gate], scratch_only);
}

void Clocks::open_gate(int gate, const std::vector<Warp*>& waiting) {
  for (const Warp* warp : waiting) {
    acquire(*warp, all_lanes, gates_[gate], warps_[warp->number].at_scratch_gate);
  }
  gates_[gate].clear();
}

void Clocks::join_lanes(const Warp& warp, bool scratch_only, bool is_sync) {
  State& state = warps_[warp.number];
  for (size_t i = 1; i < state.views.size(); ++i)
    join(state.views[0], state.views[i], scratch_only);
  for (size_t i = 1; i < state.views.size(); ++i)
    join(state.views[i], state.views[0], scratch_only);
  merge_equal_views(state);
  const int first = thread_component(warp.number, 0);
  for (Clock& view : state.views) {
    std::fill_n(part(view, Domain::Hardware) + first, warp_size, state.epoch);
    if (is_sync) std::fill_n(part(view, Domain::Language) + first, warp_size, state.epoch);
  }
  if (!scratch_only) state.joined = state.epoch;
  ++state.epoch;
}

void Clocks::fence(const Warp& warp) {
  State& state = warps_[warp.number];
  for_each_bit(own_views(state, warp.active), [&](int view) {
    Clock& clock = state.views[view];
    raise(part(clock, Domain::Fenced), part(clock, Domain::Hardware), width_);
    Epoch* own = part(clock, Domain::Fenced) + thread_component(warp.number, 0);
    for_each_bit(warp.active, [&](int lane) { own[lane] = state.epoch; });
  });
  ++state.epoch;
}

}  // namespace pavo::sim

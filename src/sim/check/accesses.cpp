#include "sim/check/accesses.h"

#include <algorithm>

#include "base/overloaded.h"

namespace pavo::sim {
namespace {

/// A run that needs more gives up, rather than take all the machine's memory.
constexpr size_t most_records = size_t{1} << 22;
constexpr size_t most_places = size_t{1} << 21;

bool moves_tile(const tile::Kernel& kernel, const tile::Op& op) {
  return !op.per_thread && std::visit(Overloaded{
                                          [&](const tile::Load&) {
                                            return !kernel.value(op.results[0]).shape.empty();
                                          },
                                          [](const tile::Store& x) { return !x.shape.empty(); },
                                          [](const tile::Atomic& x) { return !x.shape.empty(); },
                                          [](const tile::CopyAsync& x) { return !x.shape.empty(); },
                                          [](const auto&) { return false; },
                                      },
                                      op.action);
}

}  // namespace

Accesses::Accesses(const Run& run, const Clocks& clocks, Phases& phases)
    : run_(run), clocks_(clocks), phases_(phases), records_(1) {
  for (const tile::Op& op : run.kernel.ops) moves_tile_.push_back(moves_tile(run.kernel, op));
}

void Accesses::begin_cluster(size_t units) {
  warps_.assign(run_.warps_per_cluster(), State{});
  first_unit_ = next_unit_;
  next_unit_ += static_cast<uint32_t>(units) + 1;
}

void Accesses::exit(const Warp& warp) const {
  for (const Queue& queue : warps_[warp.number].queues) {
    for (const Unfinished& entry : queue.unfinished) {
      // A copy that completes on an mbarrier is for `Phases` to account for.
      if (records_[entry.id].phase != Record::unfinished) continue;
      run_.fail(
          place(entry.id, first_lane(entry.lanes)),
          {FindingKind::AsyncUse, "the block can exit while this still uses its shared memory",
           "the compiler inserts the waits before an exit, so this is a bug in Pavo"});
    }
  }
}

RecordId Accesses::record(const Warp& warp, AccessKind kind, int mbarrier) {
  State& state = warps_[warp.number];
  if (state.place_progress != warp.progress ||
      (state.place_lanes | warp.active) != state.place_lanes) {
    if (places_.size() == most_places) throw GaveUp();
    state.place = static_cast<uint32_t>(places_.size());
    state.place_progress = warp.progress;
    state.place_lanes = warp.active;
    places_.push_back(run_.place(warp, absent));
  }
  Record record{.op = warp.origin,
                .kind = kind,
                .any_thread = warp.origin != absent && moves_tile_[warp.origin],
                .warp = static_cast<uint16_t>(warp.number),
                .epoch = kind >= AccessKind::CopyAsync ? Record::unfinished : clocks_.epoch(warp),
                .unit = first_unit_ + static_cast<uint32_t>(warp.turn),
                .place = state.place};
  if (!slots(warp).empty()) record.sequence = static_cast<int32_t>(slots(warp).back().sequence);
  if (mbarrier != absent) {
    record.component = static_cast<uint16_t>(clocks_.mbarrier_component(mbarrier));
    record.phase = phases_.completed(mbarrier) + 1;
    phases_.expect_delivery(warp, mbarrier);
  }
  if (state.last == 0 || records_[state.last] != record) {
    if (records_.size() == most_records) throw GaveUp();
    state.last = static_cast<RecordId>(records_.size());
    records_.push_back(record);
  }
  if (kind == AccessKind::CopyAsync) enqueue(warp, thread::Queue::Copy, state.last);
  if (kind == AccessKind::TmaStore) enqueue(warp, thread::Queue::TmaStore, state.last);
  if (kind == AccessKind::Wgmma) enqueue(warp, thread::Queue::Wgmma, state.last);
  return state.last;
}

Place Accesses::place(RecordId id, int lane) const {
  const Record& record = records_[id];
  Place place = places_[record.place];
  place.op = record.op;
  place.thread = record.warp % run_.warps_per_block() * warp_size + lane;
  return place;
}

void Accesses::enqueue(const Warp& warp, thread::Queue which, RecordId id) {
  Queue& queue = warps_[warp.number].queues[static_cast<size_t>(which)];
  if (queue.unfinished.empty() || queue.unfinished.back().id != id) {
    queue.unfinished.push_back({id, 0, queue.groups, {slots(warp).begin(), slots(warp).end()}});
  }
  queue.unfinished.back().lanes |= warp.active;
}

void Accesses::commit(const Warp& warp, thread::Queue which) {
  State& state = warps_[warp.number];
  state.last = 0;
  for_each_bit(warp.active,
               [&](int lane) { ++state.queues[static_cast<size_t>(which)].groups[lane]; });
}

void Accesses::wait(const Warp& warp, thread::Queue which, int pending) {
  Queue& queue = warps_[warp.number].queues[static_cast<size_t>(which)];
  for (Unfinished& entry : queue.unfinished) {
    for_each_bit(entry.lanes & warp.active, [&](int lane) {
      if (entry.groups[lane] + pending < queue.groups[lane]) entry.lanes &= ~(LaneMask{1} << lane);
    });
    if (entry.lanes == 0) records_[entry.id].epoch = clocks_.epoch(warp);
  }
  std::erase_if(queue.unfinished, [](const Unfinished& entry) { return entry.lanes == 0; });
}

void Accesses::complete_copies_on(const Warp& warp, int mbarrier) {
  phases_.signal(warp, warp.active, mbarrier, false);
  State& state = warps_[warp.number];
  state.last = 0;
  std::deque<Unfinished>& copies =
      state.queues[static_cast<size_t>(thread::Queue::Copy)].unfinished;
  for (auto entry = copies.rbegin(); entry != copies.rend(); ++entry) {
    Record& record = records_[entry->id];
    if (record.phase != Record::unfinished) break;
    if ((entry->lanes & ~warp.active) != 0) continue;
    record.component = static_cast<uint16_t>(clocks_.mbarrier_component(mbarrier));
    record.phase = phases_.completed(mbarrier) + 1;
    phases_.expect_delivery(warp, mbarrier);
  }
}

void Accesses::note_slot(const Warp& warp, Slot slot) {
  State& state = warps_[warp.number];
  if (slots(warp).empty()) state.slots.clear();
  state.slots.push_back(slot);
  state.slots_op = warp.origin;
  state.slots_progress = warp.progress;
}

std::span<const Slot> Accesses::slots(const Warp& warp) const {
  const State& state = warps_[warp.number];
  if (state.slots_op != warp.origin || state.slots_progress != warp.progress) return {};
  return state.slots;
}

RecordId Accesses::unfinished_reader(const Warp& warp, Slot slot) const {
  for (const thread::Queue which : {thread::Queue::Wgmma, thread::Queue::TmaStore}) {
    for (const Unfinished& entry :
         warps_[warp.number].queues[static_cast<size_t>(which)].unfinished) {
      const bool in_this_item = records_[entry.id].unit == first_unit_ + warp.turn;
      if (in_this_item && std::count(entry.slots.begin(), entry.slots.end(), slot) > 0) {
        return entry.id;
      }
    }
  }
  return 0;
}

}  // namespace pavo::sim

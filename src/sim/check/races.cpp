#include "sim/check/races.h"

#include "base/text.h"

namespace pavo::sim {
namespace {

constexpr uint32_t no_list = UINT32_MAX;
constexpr size_t most_readers = size_t{1} << 23;

const char* noun(AccessKind kind) {
  constexpr std::array nouns = {
      "load",     "load",      "store", "atomic update", "asynchronous copy",
      "TMA load", "TMA store", "wgmma"};
  return nouns.at(static_cast<size_t>(kind));
}

const char* how_to_wait(AccessKind kind, bool in_tensor) {
  switch (kind) {
    case AccessKind::CopyAsync:
      return "a copy is finished only once `pv.copy_commit` has closed its group and "
             "`pv.copy_wait` has covered it; count the groups, the empty ones too";
    case AccessKind::TmaLoad:
      return "a TMA load is finished only for those who `wait()` for its slot";
    case AccessKind::TmaStore:
      return in_tensor ? "a kernel cannot wait for a TMA store to reach global memory"
                       : "call `pv.tma_store_wait()`, then `pv.sync()`, before reusing its source";
    default: return "retire it with `pv.wgmma_wait` in each warpgroup, then synchronise";
  }
}

}  // namespace

Races::Races(const Run& run, const Clocks& clocks, const Accesses& accesses)
    : run_(run), clocks_(clocks), accesses_(accesses), readers_(1) {}

void Races::begin(const Warp& warp, RecordId id) {
  warp_ = &warp;
  id_ = id;
  record_ = accesses_[id];
  surveyed_ = run_.surveys(warp, FindingKind::Race) || run_.surveys(warp, FindingKind::AsyncUse);
  lane_ = absent;
}

void Races::reselect(int lane, Location::Kind kind) {
  lane_ = lane;
  kind_ = kind;
  known_ = clocks_.known(*warp_, lane, Domain::Hardware);
  passed_ = {};
  extended_ = no_list;
}

Races::Order Races::order(const Earlier& earlier) const {
  using Kind = Location::Kind;
  const Record& record = accesses_[earlier.id];
  const int thread = Clocks::thread_component(record.warp, earlier.lane);
  const auto seen_in = [&](Domain domain) {
    const Epoch* known = known_ + static_cast<size_t>(domain) * clocks_.width();
    return known[thread] >= record.epoch || known[record.component] >= record.phase;
  };
  if (kind_ == Kind::Tensor) {
    const bool same_block = record.warp / run_.warps_per_block() == warp_->rank;
    if (record.unit != record_.unit || !same_block) return Order::OtherItem;
    if (record.kind == AccessKind::TmaStore) return Order::Unfinished;
  }
  // A tile that is updated in place is stored only after it has been loaded, in any layout.
  const bool in_place = kind_ == Kind::Tensor && !earlier.writes;
  const bool as_built = kind_ == Kind::Scratch || in_place;
  Order found = Order::Ordered;
  if (!seen_in(as_built ? Domain::Hardware : Domain::Language)) {
    if (record.epoch == Record::unfinished) return Order::Unfinished;
    if (record.warp != record_.warp) return Order::Unordered;
    if (earlier.lane != lane_ && !record.is_collective() && clocks_.joined(*warp_) < record.epoch) {
      return Order::Unordered;
    }
    if (!as_built && (record.any_thread || record_.any_thread)) return Order::OnlyByLayout;
    found = Order::OrderedForLane;
  }
  const bool changes_proxy =
      kind_ != Kind::Tensor && record_.is_async_proxy() && !record.is_async_proxy();
  return changes_proxy && !seen_in(Domain::Fenced) ? Order::Unfenced : found;
}

void Races::check_write(uint32_t write, const Location& location, bool writes) {
  if (write == 0) return;
  const Earlier earlier{write / warp_size, static_cast<int>(write % warp_size), true};
  const Order found = order(earlier);
  if (found > Order::OrderedForLane) report(earlier, found, location, writes);
  passed_.write = write;
}

void Races::check_reads(uint32_t reads, const Location& location, bool writes) {
  const bool updates = record_.kind == AccessKind::Atomic;
  bool for_all_lanes = writes && clocks_.lanes_agree(*warp_);
  for (uint32_t at = reads; at != 0 && readers_[at].cleared_for != id_; at = readers_[at].next) {
    const Reader& reader = readers_[at];
    if (!writes && !(updates ? reader.has_reads : reader.has_updates)) break;
    const bool is_update = accesses_[reader.id].kind == AccessKind::Atomic;
    if (!writes && is_update == updates) continue;
    for_each_bit(reader.lanes, [&](int lane) {
      const Earlier earlier{reader.id, lane, is_update};
      const Order found = order(earlier);
      if (found > Order::OrderedForLane) report(earlier, found, location, writes || updates);
      for_all_lanes &= found == Order::Ordered;
    });
  }
  if (for_all_lanes && reads != 0) readers_[reads].cleared_for = id_;
  passed_.reads = reads;
}

void Races::extend(uint32_t reads, const Location& location) {
  const bool updates = record_.kind == AccessKind::Atomic;
  const Reader head = readers_[reads];
  if (updates ? head.has_reads : head.has_updates) check_reads(reads, location, false);
  extended_ = reads;
  Reader reader{id_, LaneMask{1} << lane_,       reads,
                0,   head.has_reads || !updates, head.has_updates || updates};
  if (head.id == id_) {
    reader.lanes |= head.lanes;
    reader.next = head.next;
    if (reader.lanes == head.lanes) {
      extension_ = reads;
      return;
    }
  }
  if (readers_.size() == most_readers) throw GaveUp();
  // Another instruction of the same operation has often just made the same list.
  const Reader& last = readers_.back();
  if (last.id != id_ || last.lanes != reader.lanes || last.next != reader.next) {
    readers_.push_back(reader);
  }
  extension_ = static_cast<uint32_t>(readers_.size() - 1);
}

Index Races::element(const Location& location) const {
  return location.kind == Location::Kind::Tensor
             ? run_.tensors[location.tensor].index_of(location.at)
             : run_.buffer_index(location.at);
}

void Races::mark(const Location& location, bool wrong) {
  if (location.kind == Location::Kind::Scratch) return;
  // Each element must be judged for itself.
  if (!wrong) reselect(lane_, kind_);
  run_.survey->mark(location.kind == Location::Kind::Tensor
                        ? run_.tensors[location.tensor].name()
                        : run_.allocation_name(run_.allocation_at(location.at)),
                    element(location), warp_->thread(lane_), wrong);
}

void Races::report(const Earlier& earlier, Order order, const Location& location, bool writes) {
  if (surveyed_) return mark(location, true);
  const Record& record = accesses_[earlier.id];
  const bool in_tensor = location.kind == Location::Kind::Tensor;
  Problem problem{order == Order::Unfinished ? FindingKind::AsyncUse : FindingKind::Race};
  problem.element = element(location);
  const std::string name = in_tensor ? run_.tensors[location.tensor].spell(problem.element)
                                     : run_.shared_element_name(location.at);
  const auto verb = [](bool is_write) { return is_write ? "writes" : "reads"; };
  const std::string opening = text("this {} {} {}", noun(record_.kind), verb(writes), name);
  problem.message = text("{}, and nothing orders it with the {} that {} it", opening,
                         noun(record.kind), verb(earlier.writes));
  problem.hint = record.unit == record_.unit
                     ? "put a `pv.sync()` between the two, or pass the data through a pipe"
                     : "the next item follows on the same block with no barrier between: add a "
                       "`pv.sync()` before the memory is reused";
  if (order == Order::Unfinished) {
    problem.message = text("{} while the {} that {} it can still be running", opening,
                           noun(record.kind), verb(earlier.writes));
    problem.hint = how_to_wait(record.kind, in_tensor);
  } else if (order == Order::OtherItem) {
    problem.hint = "items run in any order, so no two may share an element that either writes";
  } else if (order == Order::Unfenced) {
    problem.message = text("{} with no proxy fence since the {} that {} it", opening,
                           noun(record.kind), verb(earlier.writes));
  }
  if (order == Order::Unordered && record.unit == record_.unit &&
      run_.role_copy(record.warp % run_.warps_per_block()).first_warp !=
          run_.role_copy(warp_->index).first_warp) {
    problem.hint =
        "`pv.sync()` orders one copy of one role: between two, pass the data through a pipe";
  }
  if (order == Order::Unfenced || location.kind == Location::Kind::Scratch) {
    problem.hint = "the compiler is responsible for this ordering, so this is a bug in Pavo";
  }
  const Place other = accesses_.place(earlier.id, earlier.lane);
  const Place here = run_.place(*warp_, lane_);
  problem.trail = {
      {run_.span(other.op), text("{} {} it", run_.describe(other), verb(earlier.writes))},
      {run_.span(here.op), text("{} {} it", run_.describe(here), verb(writes))}};
  if (order == Order::OnlyByLayout) {
    problem.trail.push_back({.text = "this layout keeps the two together, but any thread may "
                                     "handle any element of a tile"});
  }
  run_.fail(here, std::move(problem));
}

}  // namespace pavo::sim

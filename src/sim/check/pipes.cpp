#include "sim/check/pipes.h"

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::sim {
namespace {

using enum tile::PipeAction;
using tile::PipeAction;

constexpr const char* balance_hint =
    "within each item, every `acquire()` needs a `commit()`, and that needs a `wait()` and a "
    "`release()` from each consumer";

/// Whether two items differ along this axis of the grid alone.
bool are_partners(const Index& a, const Index& b, int axis) {
  if (axis == absent || a.size() != b.size()) return false;
  for (int i = 0; i < static_cast<int>(a.size()); ++i) {
    if ((a[i] != b[i]) != (i == axis)) return false;
  }
  return true;
}

}  // namespace

Pipes::Pipes(const Run& run, Accesses& accesses)
    : run_(run), accesses_(accesses), has_consumer_(run.kernel.pipes.size()) {
  for (OpId id = 0; id < static_cast<OpId>(run.kernel.ops.size()); ++id) {
    const auto* call = run.op_as<tile::PipeCall>(id);
    if (call == nullptr) continue;
    first_calls_.try_emplace({tile::role_of(run.kernel, id), call->pipe, call->action}, id);
    if (call->action == Wait) has_consumer_[call->pipe] = true;
  }
}

void Pipes::begin_cluster() {
  calls_.assign(run_.warps_per_cluster(), std::vector<Calls>(run_.kernel.pipes.size()));
  totals_.clear();
  multicasts_.clear();
}

OpId Pipes::call_of(OpId role, int pipe, PipeAction action) const {
  const auto found = first_calls_.find({role, pipe, action});
  return found == first_calls_.end() ? absent : found->second;
}

void Pipes::give_up_slot(const Warp& warp, const thread::SlotMark& mark, const Calls& calls) const {
  const PipeAction taking = mark.action == Commit ? Acquire : Wait;
  if (calls.count(mark.action) == calls.count(taking)) {
    run_.fail(warp, {FindingKind::AsyncUse,
                     text("this `{}()` has no slot of `{}` to give up", tile::name(mark.action),
                          name(mark.pipe)),
                     text("each `{}()` needs an earlier `{}()` in the same item, even when a loop "
                          "makes no trips",
                          tile::name(mark.action), tile::name(taking))});
  }
  const RecordId reader = accesses_.unfinished_reader(warp, {mark.pipe, calls.count(mark.action)});
  if (reader == 0 || mark.action == Commit) return;
  const bool is_wgmma = accesses_[reader].kind == AccessKind::Wgmma;
  const Place place = accesses_.place(reader, 0);
  run_.fail(warp,
            {FindingKind::AsyncUse,
             text("this releases a slot of `{}` that a {} is still reading", name(mark.pipe),
                  is_wgmma ? "wgmma" : "TMA store"),
             text("`release()` frees the oldest slot: first finish its readers with `pv.{}`",
                  is_wgmma ? "wgmma_wait" : "tma_store_wait"),
             {{run_.span(place.op), "issued by " + run_.describe(place) + " and in flight"}}});
}

void Pipes::mark(Warp& warp, const thread::SlotMark& mark) {
  Calls& calls = calls_[warp.number][mark.pipe];
  if (mark.action == Commit || mark.action == Release) {
    give_up_slot(warp, mark, calls);
  } else {
    warp.registers[mark.sequence].fill(calls.count(mark.action));
  }
  calls.warp = &warp;
  ++calls.counts[static_cast<size_t>(mark.action)];
  calls.last[static_cast<size_t>(mark.action)] = warp.origin;
  if (mark.action == Wait) check_supply(warp, mark.pipe);
}

void Pipes::use(const Warp& warp, const thread::SlotUse& use) {
  const Calls& calls = calls_[warp.number][use.pipe];
  const int64_t sequence = warp.registers[use.sequence][first_lane(warp.active)];
  const PipeAction giving = use.producer ? Commit : Release;
  if (sequence < calls.count(giving)) {
    run_.fail(warp, {FindingKind::AsyncUse,
                     text("this uses a slot of `{}` after its `{}()`", name(use.pipe),
                          tile::name(giving)),
                     text("`{}()` gives up the oldest slot that is held", tile::name(giving)),
                     {{run_.span(calls.op(giving)), "the latest such call is here"}}});
  }
  accesses_.note_slot(warp, {use.pipe, sequence});
}

void Pipes::report_imbalance(int pipe, const Total& one, const Total& other) const {
  const auto tell = [&](const Total& total) {
    return Note{run_.span(total.place.op),
                text("{} {} {} slot(s)", run_.describe(total.place),
                     total.producer ? "commits" : "waits for", total.count)};
  };
  const bool partners = one.producer && other.producer;
  run_.fail(one.place,
            {FindingKind::Deadlock,
             text("the {} disagree on how many slots of `{}` this item uses",
                  partners ? "blocks of a cluster" : "producer and a consumer", name(pipe)),
             partners ? "blocks that share a multicast must commit equally often" : balance_hint,
             {tell(one), tell(other)}});
}

/// Fails if the warp has begun a wait that the producer, having finished the item, will not meet.
void Pipes::check_supply(const Warp& warp, int pipe) const {
  const auto totals = totals_.find({warp.turn, pipe});
  if (totals == totals_.end()) return;
  const Calls& calls = calls_[warp.number][pipe];
  for (const Total& total : totals->second) {
    if (!total.producer || total.place.rank != warp.rank || total.count >= calls.count(Wait))
      continue;
    Place place = run_.place(warp, first_lane(warp.active));
    place.op = calls.op(Wait);
    report_imbalance(pipe, {false, calls.count(Wait), place}, total);
  }
}

void Pipes::check_nothing_held(const Warp& warp, int pipe) const {
  const Calls& calls = calls_[warp.number][pipe];
  for (const auto& [taking, giving] : {std::pair{Acquire, Commit}, std::pair{Wait, Release}}) {
    if (calls.count(taking) == calls.count(giving)) continue;
    Place place = run_.place(warp, first_lane(warp.active));
    place.op = calls.op(taking);
    run_.fail(place, {FindingKind::Deadlock,
                      text("the item ends with a slot of `{}` still held: it calls `{}()` {} "
                           "time(s) and `{}()` {}",
                           name(pipe), tile::name(taking), calls.count(taking), tile::name(giving),
                           calls.count(giving)),
                      balance_hint});
  }
}

void Pipes::add_total(const Warp& warp, int pipe, PipeAction action) {
  const OpId call = call_of(run_.role_copy(warp.index).role, pipe, action);
  if (call == absent) return;
  Total total{action == Commit, calls_[warp.number][pipe].count(action),
              run_.place(warp, first_lane(warp.active))};
  total.place.op = call;
  if (total.producer && total.count > 0 && !has_consumer_[pipe]) {
    run_.fail(total.place, {FindingKind::Deadlock,
                            text("nothing waits for the slots of `{}`", name(pipe)), balance_hint});
  }
  std::vector<Total>& totals = totals_[{warp.turn, pipe}];
  for (const Total& other : totals) {
    if (other.count == total.count) continue;
    const bool must_agree = other.place.rank == warp.rank
                                ? other.producer != total.producer
                                : other.producer && total.producer &&
                                      are_partners(warp.item, other.place.item,
                                                   tile::multicast_axis(run_.kernel, pipe));
    if (must_agree) report_imbalance(pipe, total, other);
  }
  totals.push_back(std::move(total));
}

void Pipes::end_item(const Warp& warp) {
  for (int pipe = 0; pipe < static_cast<int>(run_.kernel.pipes.size()); ++pipe) {
    check_nothing_held(warp, pipe);
    // No pipe call is per-thread, so the first warp speaks for its role copy.
    if (run_.role_copy(warp.index).first_warp == warp.index) {
      add_total(warp, pipe, Commit);
      add_total(warp, pipe, Wait);
      for (const std::vector<Calls>& others : calls_) {
        if (others[pipe].warp != nullptr) check_supply(*others[pipe].warp, pipe);
      }
    }
    calls_[warp.number][pipe] = {};
  }
}

void Pipes::multicast(const Warp& warp, const Regs& origins) {
  const tile::TmaLoad& load = *run_.op_as<tile::TmaLoad>(warp.origin);
  const int buffer = load.target.memory.index;
  const int lane = first_lane(warp.active);
  const std::span<const Slot> slots = accesses_.slots(warp);
  const int64_t slot =
      slots.empty() ? calls_[warp.number][run_.kernel.buffers[buffer].pipe].count(Acquire) - 1
                    : slots.back().sequence;
  Multicast own{load.source.memory.index, {}, run_.place(warp, lane)};
  for (const Reg origin : origins) own.origins.push_back(warp.registers[origin][lane]);
  std::vector<Multicast>& issued = multicasts_[{warp.turn, buffer, slot, warp.rank}];
  const auto tell = [&](const Multicast& one) {
    const TensorMemory& tensor = run_.tensors[one.tensor];
    const auto middle = one.origins.begin() + static_cast<int>(tensor.shape().size());
    const auto end = middle + std::ssize(run_.kernel.buffers[buffer].shape);
    return Note{run_.span(one.place.op),
                text("item ({}) asks for the box at {}{} in {}[{}]", join(one.place.item),
                     tensor.spell({one.origins.begin(), middle}),
                     end == one.origins.end() ? "" : text(", clipped at {},", *end),
                     run_.kernel.buffers[buffer].name, join(Index(middle, end)))};
  };
  for (int rank = 0; rank < run_.program.launch.cluster; ++rank) {
    const auto others = multicasts_.find({warp.turn, buffer, slot, rank});
    if (others == multicasts_.end() || others->second.size() <= issued.size()) continue;
    const Multicast& other = others->second[issued.size()];
    if (!are_partners(warp.item, other.place.item, load.multicast)) continue;
    if (other.tensor == own.tensor && other.origins == own.origins) continue;
    run_.fail(warp, {FindingKind::TagMismatch,
                     text("this box is multicast along axis {} of the grid, but differs along it",
                          load.multicast),
                     "a multicast box is fetched once, so it cannot depend on that coordinate",
                     {tell(other), tell(own)}});
  }
  issued.push_back(std::move(own));
}

}  // namespace pavo::sim

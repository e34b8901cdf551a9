#include "verify/ordering.h"

#include <algorithm>

#include "ir/tile_queries.h"

namespace pavo::prover {

using namespace tile;
using Unit = MemoryAccess::Unit;

namespace {

bool is_scalar_code_of_all_roles(const Kernel& kernel, OpId op) {
  return role_of(kernel, op) == absent && !roles(kernel).empty();
}

/// The producer's slot that a copy fills, or absent.
ValueId slot_filled_by(const Kernel& kernel, OpId op) {
  ValueId slot = absent;
  if (const auto* load = kernel.op(op).as<TmaLoad>()) slot = load->target.memory.slot;
  if (const auto* copy = kernel.op(op).as<CopyAsync>()) slot = copy->target.memory.slot;
  return slot != absent && end_of_slot(kernel, slot).produces ? slot : absent;
}

/// The ways in which one access may fail to be before a later point.
class Precedence {
 public:
  Precedence(Timeline& timeline, const Touch& touch, int turns)
      : timeline_(timeline),
        kernel_(timeline.symbols().kernel()),
        touch_(touch),
        actor_(touch.point.actor),
        queue_(queue_of(touch.access->unit)),
        turns_(turns) {}

  /// That the access may be unfinished when its own thread is at the point.
  Expr is_unfinished_at(const Point& point) {
    if (cannot_be_awaited_) return 1;
    if (!queue_) return !timeline_.precedes(touch_.point, point);
    if (point.turn == touch_.point.turn) {
      if (is_settled_at(point)) return 0;
      if (point.at.op < outermost_statement()) return 1;
    }
    return !timeline_.is_retired(*queue_, timeline_.count(touch_.point, group_event(*queue_)),
                                 point);
  }

  /// That no barrier or pipe shows every thread at the point that the access has finished.
  Expr is_unknown_at(const Point& point, int pipes) {
    Exprs conditions;
    if (point.actor.role == actor_.role) {
      constexpr Event sync{Event::Kind::Sync};
      const Expr unsynchronised = is_settled_at(point) || is_past_a_barrier(point)
                                      ? 0
                                      : misses(sync, timeline_.count(point, sync) - 1);
      conditions.push_back(!equal(point.actor.copy, actor_.copy) || unsynchronised);
    }
    for (const PipeEnd end : pipe_ends(kernel_)) {
      const std::vector<OpId> takers = roles_at(kernel_, end);
      if (pipes == 0 || std::find(takers.begin(), takers.end(), point.actor.role) == takers.end())
        continue;
      for (const OpId giver : roles_at(kernel_, end.other())) {
        conditions.push_back(is_unknown_through(end, giver, point, pipes - 1));
      }
    }
    return all_of(conditions);
  }

 private:
  bool is_settled_at(const Point& point) const {
    return touch_.settled_by != absent && touch_.settled_by < point.at.op;
  }

  /// The access's outermost loop, or else the access: what is before this runs before it.
  OpId outermost_statement() const {
    const std::vector<OpId> loops = enclosing_loops(kernel_, touch_.access->op);
    return loops.empty() ? touch_.access->op : loops.front();
  }

  /// Whether the program's text alone shows a barrier after the access's end and before the point.
  bool is_past_a_barrier(const Point& point) const {
    const OpId op = touch_.access->op;
    const OpId barrier = timeline_.next_sync(queue_ ? timeline_.next_drain(*queue_, op) : op);
    if (barrier == absent || cannot_be_awaited_) return false;
    if (point.turn > touch_.point.turn) return true;
    const std::vector<OpId> loops = enclosing_loops(kernel_, op);
    return barrier < point.at.op &&
           (loops.empty() || !encloses(kernel_, loops.front(), point.at.op));
  }

  /// That the access may be unfinished when its thread makes its event of this number.
  Expr misses(Event event, const Expr& number) {
    const ValueId slot = slot_filled_by(kernel_, touch_.access->op);
    const bool commit_covers_it = slot != absent && event == end_of_slot(kernel_, slot).give();
    const Expr uncovered =
        commit_covers_it ? slot_number(timeline_, touch_.point, slot) > number : 1;
    if (cannot_be_awaited_) return uncovered;
    if (!queue_) return timeline_.count(touch_.point, event) > number;
    return uncovered &&
           timeline_.unless_past(actor_, turns_, event, number,
                                 [&](const Point& point) { return is_unfinished_at(point); });
  }

  /// The point's last take saw one give of every thread of `giver`.
  Expr is_unknown_through(PipeEnd end, OpId giver, const Point& point, int pipes) {
    const Event give = end.other().give();
    const Expr taken = timeline_.count(point, end.take());
    Expr seen = taken - 1 - lead_of(kernel_, end);
    Expr sees_nothing = 0;
    const bool taker_alternates = team_of(kernel_, point.actor.role).alternate;
    const bool giver_alternates = team_of(kernel_, giver).alternate;
    if (taker_alternates && giver_alternates) return 1;
    if (taker_alternates && point.turn > 0) {
      // The first turn's takes may have been another copy's.
      sees_nothing = taken <= timeline_.total(point.actor, 0, end.take());
    }
    if (giver == actor_.role) {
      if (giver_alternates) seen = min(seen, timeline_.total(actor_, 0, give) - 1);
      return sees_nothing || misses(give, seen);
    }
    if (pipes == 0 || giver_alternates) return 1;
    return sees_nothing ||
           timeline_.unless_past(timeline_.any_actor(giver), turns_, give, seen,
                                 [&](const Point& relay) { return is_unknown_at(relay, pipes); });
  }

  Timeline& timeline_;
  const Kernel& kernel_;
  const Touch& touch_;
  const Actor& actor_;
  std::optional<Queue> queue_;
  int turns_;
  /// Only a slot's consumers learn that a TMA load is over, and no one that a TMA store has landed.
  bool cannot_be_awaited_ =
      touch_.access->unit == Unit::TmaLoad ||
      (touch_.access->unit == Unit::TmaStore && touch_.access->memory.space == Space::Global);
};

/// In `x[i] = f(x[i])` on a tile of a tensor, the lowering sees to it that the read comes first.
Expr updates_in_place(Timeline& timeline, const Touch& read, const Touch& write) {
  const Kernel& kernel = timeline.symbols().kernel();
  const Op& reader = kernel.op(read.access->op);
  const Op& writer = kernel.op(write.access->op);
  const auto* store = writer.as<Store>();
  const auto* atomic = writer.as<Atomic>();
  if (read.access->memory.space != Space::Global || reader.as<Load>() == nullptr ||
      (store == nullptr && atomic == nullptr) || reader.per_thread || writer.per_thread ||
      kernel.value(reader.results.at(0)).shape !=
          (store != nullptr ? store->shape : atomic->shape)) {
    return 0;
  }
  return all_equal(read.point.at(read.access->element), write.point.at(write.access->element));
}

}  // namespace

Expr slot_number(Timeline& timeline, Point point, ValueId slot) {
  const Kernel& kernel = timeline.symbols().kernel();
  point.at.op = kernel.value(slot).definer;
  return timeline.count(point, end_of_slot(kernel, slot).take());
}

Touch any_touch(Timeline& timeline, const MemoryAccess& access, int turn) {
  Symbols& symbols = timeline.symbols();
  const Op& op = symbols.kernel().op(access.op);
  const bool is_tma = access.unit == Unit::TmaLoad || access.unit == Unit::TmaStore;
  const bool is_scalar = access.element.empty();
  const bool by_first_thread = is_tma || (is_scalar && !op.per_thread &&
                                          access.unit == Unit::Thread && op.as<Load>() == nullptr);
  Actor actor = timeline.any_actor(role_of(symbols.kernel(), access.op));
  if (by_first_thread) actor.thread = 0;
  Touch touch{&access, timeline.any_point(access.op, actor, turn), is_tma || is_scalar};
  for (const Expr& coordinate : access.element) {
    if (coordinate.is_constant()) continue;
    touch.point.at.renaming.emplace(coordinate, symbols.fresh("element", coordinate.range()));
  }
  return touch;
}

Expr may_not_precede(Timeline& timeline, const Touch& first, const Touch& second, int pipes) {
  const Kernel& kernel = timeline.symbols().kernel();
  const MemoryAccess& access = *first.access;
  // A partner's share of a multicast heeds nothing in this block.
  const auto* load = kernel.op(second.access->op).as<TmaLoad>();
  const bool starts_elsewhere = load != nullptr && load->multicast != absent;
  if (starts_elsewhere || first.point.turn > second.point.turn ||
      is_scalar_code_of_all_roles(kernel, access.op) ||
      is_scalar_code_of_all_roles(kernel, second.access->op)) {
    return 1;
  }

  Precedence precedence(timeline, first, second.point.turn + 1);
  Expr condition = precedence.is_unknown_at(second.point, pipes);
  const Actor& ours = first.point.actor;
  const Actor& theirs = second.point.actor;
  if (ours.role != theirs.role || condition.is_false()) return condition;
  Expr same_thread = updates_in_place(timeline, first, second);
  if (first.has_thread && second.has_thread)
    same_thread = same_thread || equal(ours.thread, theirs.thread);
  if (same_thread.is_false()) return condition;
  return condition && (!(same_thread && equal(ours.copy, theirs.copy)) ||
                       precedence.is_unfinished_at(second.point));
}

}  // namespace pavo::prover

#include "verify/timeline.h"

#include <algorithm>

#include "ir/tile_queries.h"
#include "verify/sums.h"

namespace pavo::prover {

using namespace tile;

namespace {

/// A backlog that has no bound.
constexpr int endless = 64;

/// How many groups the operation leaves unfinished, if it waits on the queue.
std::optional<int> pending_after(const Op& op, Queue queue) {
  const auto pending = [](const auto* wait) {
    return wait != nullptr ? std::optional(wait->pending) : std::nullopt;
  };
  return queue == Queue::Copy       ? pending(op.as<CopyWait>())
         : queue == Queue::TmaStore ? pending(op.as<TmaStoreWait>())
                                    : pending(op.as<WgmmaWait>());
}

bool is_conditional(const Kernel& kernel, OpId op) {
  for (OpId at = kernel.op(op).parent; at != absent; at = kernel.op(at).parent) {
    if (kernel.op(at).as<If>() != nullptr) return true;
  }
  return false;
}

}  // namespace

std::optional<Queue> queue_of(MemoryAccess::Unit unit) {
  switch (unit) {
    case MemoryAccess::Unit::CopyAsync: return Queue::Copy;
    case MemoryAccess::Unit::TmaStore: return Queue::TmaStore;
    case MemoryAccess::Unit::Wgmma: return Queue::Wgmma;
    default: return std::nullopt;
  }
}

Event group_event(Queue queue) {
  using enum Event::Kind;
  return {queue == Queue::Copy ? CopyCommit : queue == Queue::TmaStore ? TmaStore : Wgmma};
}

Timeline::Timeline(Symbols& symbols) : symbols_(symbols), kernel_(symbols.kernel()) {
  items_[0] = symbols.item();
  for (const Expr& coordinate : symbols.item()) {
    items_[1].push_back(symbols.fresh(coordinate.name(), coordinate.range()));
  }
}

bool Timeline::is_persistent() const {
  return kernel_.op(kernel_.grid).as<Grid>()->schedule != Grid::Schedule::OneItemPerBlock;
}

Expr Timeline::turns_follow() const {
  const Shape& cluster = kernel_.op(kernel_.grid).as<Grid>()->cluster;
  Expr condition = !all_equal(items_[0], items_[1]);
  for (size_t axis = 0; axis < cluster.size(); ++axis) {
    condition =
        condition && equal(items_[0][axis] % cluster[axis], items_[1][axis] % cluster[axis]);
  }
  return condition;
}

Actor Timeline::own_actor(OpId role) const {
  return {role, symbols_.copy(role), symbols_.thread(role)};
}

Actor Timeline::any_actor(OpId role) {
  const Actor own = own_actor(role);
  const Expr copy = own.copy.is_constant() ? own.copy : symbols_.fresh("copy", own.copy.range());
  return {role, copy, symbols_.fresh("thread", own.thread.range())};
}

Moment Timeline::moment_of(OpId op, const Actor& actor, int turn) const {
  Moment moment{op};
  if (turn != 0) moment.renaming = replacing(items_[0], items_.at(turn));
  const Actor own = own_actor(actor.role);
  if (!own.copy.is_constant()) moment.renaming.emplace(own.copy, actor.copy);
  moment.renaming.emplace(own.thread, actor.thread);
  return moment;
}

Point Timeline::own_point(OpId op) const { return {{op}, own_actor(role_of(kernel_, op))}; }

Point Timeline::any_point(OpId op, const Actor& actor, int turn) {
  Point point{moment_of(op, actor, turn), actor, turn};
  for (const OpId loop : enclosing_loops(kernel_, op)) {
    const Expr trip = symbols_.trip(loop);
    point.at.renaming.emplace(trip, symbols_.fresh("trip", trip.range()));
  }
  return point;
}

Counter& Timeline::counter(Event event) {
  return counters_.try_emplace(event, symbols_, event).first->second;
}

Expr Timeline::total(const Actor& actor, int turn, Event event) {
  return moment_of(absent, actor, turn)(counter(event).in_item(actor.role));
}

Expr Timeline::count(const Point& point, Event event) {
  Expr own = counter(event).before(point.at.op);
  if (point.after) own = own + counter(event).within(point.at.op);
  return point.at(own) + (point.turn == 0 ? 0 : total(point.actor, 0, event));
}

Expr Timeline::precedes(const Point& first, const Point& second) const {
  if (first.turn != second.turn) return Expr::truth(first.turn < second.turn);
  return prover::precedes(symbols_, first.at, second.at);
}

int Timeline::trace_backlog(Queue queue, const Region& region, int backlog,
                            std::map<OpId, Backlog>& found) const {
  for (const OpId id : region.ops) {
    const Op& op = kernel_.op(id);
    const int before = backlog;
    if (op.as<If>() != nullptr) {
      backlog = trace_backlog(queue, op.regions[0], before, found);
      backlog = std::max(backlog, trace_backlog(queue, op.regions[1], before, found));
    } else if (op.as<For>() != nullptr) {
      // A trip either adds to the backlog without bound, or caps it whatever it was.
      if (trace_backlog(queue, op.regions[0], backlog, found) > backlog) {
        backlog = std::max(backlog, trace_backlog(queue, op.regions[0], endless, found));
        trace_backlog(queue, op.regions[0], backlog, found);
      }
    } else if (group_event(queue).matches(op)) {
      backlog = std::min(backlog + 1, endless);
    } else if (const auto pending = pending_after(op, queue)) {
      backlog = std::min(backlog, *pending);
    }
    found[id] = {before, backlog};
  }
  return backlog;
}

int Timeline::backlog(Queue queue, const Point& point) {
  const OpId role = point.actor.role;
  const auto [entry, is_new] = backlogs_.try_emplace({queue, role});
  if (is_new) {
    const Region& body = kernel_.op(role == absent ? kernel_.grid : role).regions[0];
    trace_backlog(queue, body, trace_backlog(queue, body, 0, entry->second[0]), entry->second[1]);
  }
  const std::map<OpId, Backlog>& known = entry->second.at(point.turn);
  const auto found = known.find(point.at.op);
  if (found == known.end()) return endless;
  return point.after ? found->second.after : found->second.before;
}

/// Looks only at a few executions of the wait, since the latest retires most.
Expr Timeline::is_retired_by(OpId wait, Queue queue, const Expr& group, const Point& point) {
  const std::vector<OpId> loops = enclosing_loops(kernel_, wait);
  const std::vector<OpId> ours = enclosing_loops(kernel_, point.at.op);
  const size_t common =
      std::mismatch(loops.begin(), loops.end(), ours.begin(), ours.end()).first - loops.begin();

  // The first `kept` loops are on the point's trip, the next is `back` trips before the point's
  // trip or its own end, and the rest are on their last.
  constexpr int to_first_trip = 0;
  const auto retires = [&](int turn, size_t kept, bool from_end, int back) {
    Point there{moment_of(wait, point.actor, turn), point.actor, turn};
    Exprs conditions;
    for (size_t depth = 0; depth < loops.size(); ++depth) {
      const Expr trip = symbols_.trip(loops[depth]);
      const bool is_last = depth > kept || (depth == kept && from_end);
      Expr value = is_last ? there.at(symbols_.trips(loops[depth])) : point.at(trip);
      if (depth == kept && back == to_first_trip) {
        conditions.push_back(value > 0);
        value = 0;
      } else if (depth >= kept) {
        value = value - (depth == kept ? back : 1);
      }
      conditions.push_back(within_ranges({trip}, {value}));
      there.at.renaming.emplace(trip, value);
    }
    const int pending = *pending_after(kernel_.op(wait), queue);
    return all_of(conditions) && reached(there) &&
           group < count(there, group_event(queue)) - pending;
  };

  const bool is_behind =
      wait < point.at.op || (point.after && encloses(kernel_, point.at.op, wait));
  Exprs ways;
  const bool may_be_skipped = !loops.empty() && is_conditional(kernel_, wait);
  for (const int back : may_be_skipped ? std::vector{1, 2, to_first_trip} : std::vector{1}) {
    if (is_behind) ways.push_back(retires(point.turn, common, true, back));
    if (point.turn > 0) ways.push_back(retires(0, 0, true, back));
    for (size_t kept = 0; kept < common; ++kept)
      ways.push_back(retires(point.turn, kept, false, back));
  }
  return any_of(ways);
}

Expr Timeline::is_retired(Queue queue, const Expr& group, const Point& point) {
  Exprs ways = {group < 0};
  if (const int most = backlog(queue, point); most < endless) {
    ways.push_back(group < count(point, group_event(queue)) - most);
    if (most == 0 || ways.back().is_true()) return any_of(ways);
  }
  for (OpId id = 0; id < static_cast<OpId>(kernel_.ops.size()); ++id) {
    if (pending_after(kernel_.op(id), queue) && role_of(kernel_, id) == point.actor.role) {
      ways.push_back(is_retired_by(id, queue, group, point));
    }
  }
  return any_of(ways);
}

OpId Timeline::next(OpId op, const std::function<bool(const Op&)>& is_wanted) const {
  const OpId role = op == absent ? absent : role_of(kernel_, op);
  for (OpId at = op; at != absent && at != role && at != kernel_.grid; at = kernel_.op(at).parent) {
    if (kernel_.op(at).parent == absent) break;
    for (const Region& region : kernel_.op(kernel_.op(at).parent).regions) {
      const auto here = std::find(region.ops.begin(), region.ops.end(), at);
      if (here == region.ops.end()) continue;
      const auto found = std::find_if(here + 1, region.ops.end(),
                                      [&](OpId later) { return is_wanted(kernel_.op(later)); });
      if (found != region.ops.end()) return *found;
    }
  }
  return absent;
}

OpId Timeline::next_drain(Queue queue, OpId op) const {
  const auto commits = [](const Op& later) { return later.as<CopyCommit>() != nullptr; };
  return next(queue == Queue::Copy ? next(op, commits) : op,
              [&](const Op& later) { return pending_after(later, queue) == 0; });
}

OpId Timeline::next_sync(OpId op) const {
  return next(op, [](const Op& later) { return later.as<Sync>() != nullptr; });
}

Expr Timeline::unless_past(const Actor& actor, int turns, Event event, const Expr& number,
                           const std::function<Expr(const Point&)>& condition) {
  Expr all = 0;
  Exprs cases;
  for (int turn = 0; turn < turns; ++turn) {
    all = all + total(actor, turn, event);
    for (const OpId op : operations_of(kernel_, event)) {
      if (role_of(kernel_, op) != actor.role) continue;
      const Point point = any_point(op, actor, turn);
      const Expr is_it = reached(point) && equal(count(point, event), number);
      if (!is_it.is_false()) cases.push_back(is_it && condition(point));
    }
  }
  return !between(0, number, all) || any_of(cases);
}

}  // namespace pavo::prover

// Races: two accesses that can meet on an element, one a write, with no order between them.
//
// Two other analyses cover the rest. The pipe protocol orders accesses to different slots, and to
// the two ends of one; and two plain writes to an element of an `Out` are a fault of coverage.
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/analyses.h"
#include "verify/ordering.h"

namespace pavo::prover {

using namespace tile;
using Mode = MemoryAccess::Mode;
using Unit = MemoryAccess::Unit;

namespace {

/// The longest chain of pipe calls that is followed from one access to another.
constexpr int most_pipes = 3;

Expr meet(const Touch& a, const Touch& b) {
  const Expr same = all_equal(a.point.at(a.access->indices), b.point.at(b.access->indices));
  if (same.is_false()) return same;
  return same && a.point.at(a.access->happens) && b.point.at(b.access->happens);
}

class RaceChecker {
 public:
  explicit RaceChecker(Session& session)
      : session_(session),
        kernel_(session.kernel()),
        symbols_(session.symbols()),
        timeline_(symbols_) {}

  void run() {
    const std::vector<MemoryAccess> accesses = memory_accesses(symbols_);
    for (size_t second = 0; second < accesses.size(); ++second) {
      for (size_t first = 0; first <= second; ++first) {
        if (conflict(accesses[first], accesses[second]))
          check_pair(accesses[first], accesses[second]);
      }
    }
  }

 private:
  /// Two takes of one role give different slots, unless its copies go different ways.
  bool may_be_one_slot(ValueId a, ValueId b) {
    if (a == b) return true;
    const PipeEnd end = end_of_slot(kernel_, a);
    if (end != end_of_slot(kernel_, b)) return false;
    const OpId role = role_of(kernel_, kernel_.value(a).definer);
    if (role != role_of(kernel_, kernel_.value(b).definer)) return true;
    const auto [entry, is_new] = copies_differ_.try_emplace({role, end.take()}, false);
    const Expr copy = symbols_.copy(role);
    if (is_new && !copy.is_constant()) {
      for (const OpId take : operations_of(kernel_, end.take())) {
        entry->second |= contains(symbols_.reached(take), copy);
      }
    }
    return entry->second;
  }

  bool conflict(const MemoryAccess& a, const MemoryAccess& b) {
    if (a.memory.space != b.memory.space || a.memory.index != b.memory.index) return false;
    if (a.memory.slot != absent && !may_be_one_slot(a.memory.slot, b.memory.slot)) return false;
    if (a.mode != b.mode) return true;
    const bool is_output = a.memory.space == Space::Global &&
                           kernel_.contract.tensors.at(a.memory.index).access == Access::Out;
    return a.mode == Mode::Write && !is_output;
  }

  void check_pair(const MemoryAccess& a, const MemoryAccess& b) {
    check_within_item(a, b);
    if (a.memory.space == Space::Global) {
      check_between_blocks(a, b);
    } else if (a.memory.slot == absent && timeline_.is_persistent()) {
      check_between_turns(a, b);
      if (&a != &b) check_between_turns(b, a);
    }
  }

  Obligation obligation(const MemoryAccess& a, const MemoryAccess& b,
                        std::string_view where) const {
    const bool is_async = a.unit != Unit::Thread || b.unit != Unit::Thread;
    return {is_async ? FindingKind::AsyncUse : FindingKind::Race, kernel_.op(b.op).span,
            text("this access to `{}` is ordered with the one at line {}{}",
                 name_of(kernel_, a.memory), kernel_.op(a.op).span.line, where)};
  }

  /// Follows longer chains of pipes only while shorter ones leave the accesses unordered.
  void prove(Obligation claim, const Expr& together, const std::function<Expr(int)>& unordered) {
    claim.violation = together;
    const int longest =
        kernel_.pipes.empty() ? 0 : std::min<int>(most_pipes, roles(kernel_).size() + 1);
    for (int pipes = 0; pipes <= longest && !together.is_false(); ++pipes) {
      claim.violation = together && unordered(pipes);
      if (session_.impossible(claim.violation)) break;
    }
    session_.prove(std::move(claim));
  }

  /// Whether two touches of one access are one and the same.
  Expr coincide(const Touch& a, const Touch& b) const {
    Exprs variables = symbols_.moment(a.access->op);
    variables.insert(variables.end(), a.access->element.begin(), a.access->element.end());
    return all_equal(a.point.at(variables), b.point.at(variables));
  }

  /// The first barrier after an asynchronous access's loops, if the access has always finished by
  /// then. One proof of that spares a long kernel one for each later access.
  OpId barrier_that_settles(const MemoryAccess& access) {
    const auto [entry, is_new] = settled_by_.try_emplace(&access, absent);
    const std::optional<Queue> queue = queue_of(access.unit);
    if (!is_new || !queue || access.memory.space == Space::Global || access.memory.slot != absent) {
      return entry->second;
    }
    const std::vector<OpId> loops = enclosing_loops(kernel_, access.op);
    const OpId barrier = timeline_.next_sync(loops.empty() ? access.op : loops.front());
    if (barrier == absent) return absent;
    const Point issue = any_touch(timeline_, access).point;
    const Expr retired = timeline_.is_retired(*queue, timeline_.count(issue, group_event(*queue)),
                                              timeline_.any_point(barrier, issue.actor));
    if (session_.impossible(issue.at(access.happens) && !retired)) entry->second = barrier;
    return entry->second;
  }

  void check_within_item(const MemoryAccess& a, const MemoryAccess& b) {
    Touch first = any_touch(timeline_, a);
    Touch second = any_touch(timeline_, b);
    first.settled_by = barrier_that_settles(a);
    second.settled_by = barrier_that_settles(b);
    Expr together = meet(first, second);
    if (&a == &b) together = together && !coincide(first, second);
    if (a.memory.slot != absent) {
      together = together && equal(slot_number(timeline_, first.point, a.memory.slot),
                                   slot_number(timeline_, second.point, b.memory.slot));
    }
    const Actor& ours = first.point.actor;

    if (ours.role == second.point.actor.role && team_of(kernel_, ours.role).alternate) {
      together = together && equal(ours.copy, second.point.actor.copy);
    }
    prove(obligation(a, b, ""), together, [&](int pipes) {
      const Expr forwards = may_not_precede(timeline_, first, second, pipes);
      return forwards.is_false() ? forwards
                                 : forwards && may_not_precede(timeline_, second, first, pipes);
    });
  }

  void check_between_turns(const MemoryAccess& a, const MemoryAccess& b) {
    const Touch first = any_touch(timeline_, a);
    const Touch second = any_touch(timeline_, b, 1);
    Obligation claim = obligation(a, b, " in the block's previous item");
    claim.items = {{timeline_.item(0), timeline_.item(1)}};
    prove(std::move(claim), meet(first, second) && timeline_.turns_follow(),
          [&](int pipes) { return may_not_precede(timeline_, first, second, pipes); });
  }

  /// Items run in no promised order, so nothing orders their accesses to a tensor.
  void check_between_blocks(const MemoryAccess& a, const MemoryAccess& b) {
    const Touch first = any_touch(timeline_, a);
    const Touch second = any_touch(timeline_, b, 1);
    Obligation claim = obligation(a, b, " in another item");
    claim.kind = FindingKind::Race;
    claim.violation = meet(first, second);
    // Code before the grid runs in every block, and belongs to no item.
    if (encloses(kernel_, kernel_.grid, a.op)) {
      claim.violation = claim.violation && !all_equal(timeline_.item(0), timeline_.item(1));
    }
    claim.items = {{timeline_.item(0)}, {timeline_.item(1)}};
    session_.prove(std::move(claim));
  }

  Session& session_;
  const Kernel& kernel_;
  Symbols& symbols_;
  Timeline timeline_;
  std::map<std::pair<OpId, Event>, bool> copies_differ_;
  std::map<const MemoryAccess*, OpId> settled_by_;
};

}  // namespace

void check_races(Session& session) { RaceChecker(session).run(); }

}  // namespace pavo::prover

// Points in the life of one block, and what has been issued and has finished by each.
//
// A timeline has two turns: an item, then the next item of a persistent block, which may be any
// other. Items in between could only add barriers and waits, so two turns stand for all.
#pragma once

#include <array>
#include <map>

#include "verify/access.h"
#include "verify/counts.h"

namespace pavo::prover {

/// One thread of the block.
struct Actor {
  tile::OpId role = tile::absent;
  Expr copy;
  Expr thread;
};

/// An actor just before, or just after, one execution of an operation.
struct Point {
  Moment at;
  Actor actor;
  int turn = 0;
  bool after = false;
};

/// The instructions that finish in order, and that a thread can wait for by count.
enum class Queue : uint8_t { Copy, TmaStore, Wgmma };
std::optional<Queue> queue_of(MemoryAccess::Unit unit);
/// The event that closes a group of the queue. So an instruction's group is the count before it.
Event group_event(Queue queue);

class Timeline {
 public:
  explicit Timeline(Symbols& symbols);

  Symbols& symbols() { return symbols_; }
  bool is_persistent() const;
  /// The first turn's is `Symbols::item()`.
  const Exprs& item(int turn) const { return items_.at(turn); }
  /// That one block can take the second turn's item after the first's.
  Expr turns_follow() const;

  /// The actor of `Symbols::copy` and `Symbols::thread`, and one with fresh variables.
  Actor own_actor(tile::OpId role) const;
  Actor any_actor(tile::OpId role);
  /// The point of `Symbols::moment(op)`, and one at any trip of the enclosing loops.
  Point own_point(tile::OpId op) const;
  Point any_point(tile::OpId op, const Actor& actor, int turn = 0);

  Expr reached(const Point& point) { return point.at(symbols_.reached(point.at.op)); }
  /// The actor's events before the point, from the start of the first turn.
  Expr count(const Point& point, Event event);
  /// The actor's events in one turn.
  Expr total(const Actor& actor, int turn, Event event);
  /// Whether `first` comes strictly before `second` in their role's program.
  Expr precedes(const Point& first, const Point& second) const;

  /// True only if the actor has waited for its group of this number by the point. A negative
  /// number is no group, and counts as finished.
  Expr is_retired(Queue queue, const Expr& group, const Point& point);

  /// The first wait that is sure to follow the instruction `op` in its item and leave nothing of
  /// its queue unfinished, or absent. In a long kernel most questions are settled by this alone.
  tile::OpId next_drain(Queue queue, tile::OpId op) const;
  /// Likewise the first `pv.sync()`. Absent if `op` is.
  tile::OpId next_sync(tile::OpId op) const;

  /// Whether the actor has no event of this number, or else `condition` holds just before it.
  /// It has fresh variables, so use it only where it is to be satisfied, never negated.
  Expr unless_past(const Actor& actor, int turns, Event event, const Expr& number,
                   const std::function<Expr(const Point&)>& condition);

 private:
  /// The most groups that can be unfinished around an operation, on any path to it.
  struct Backlog {
    int before = 0;
    int after = 0;
  };
  using Backlogs = std::array<std::map<tile::OpId, Backlog>, 2>;

  tile::OpId next(tile::OpId op, const std::function<bool(const tile::Op&)>& is_wanted) const;
  Counter& counter(Event event);
  Moment moment_of(tile::OpId op, const Actor& actor, int turn) const;
  int trace_backlog(Queue queue, const tile::Region& region, int backlog,
                    std::map<tile::OpId, Backlog>& found) const;
  int backlog(Queue queue, const Point& point);
  Expr is_retired_by(tile::OpId wait, Queue queue, const Expr& group, const Point& point);

  Symbols& symbols_;
  const tile::Kernel& kernel_;
  std::array<Exprs, 2> items_;
  std::map<Event, Counter> counters_;
  std::map<std::pair<Queue, tile::OpId>, Backlogs> backlogs_;
};

}  // namespace pavo::prover

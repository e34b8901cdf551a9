// How many events of a kind a role copy has issued so far in its item, in closed form.
//
// In
//
//   for step in range(steps):
//       slot = pipe.wait()
//       if step > 0:
//           pipe.release()
//
// the wait comes after `step` waits and `max(step - 1, 0)` releases. So which slots are held, which
// groups have retired and which barrier two accesses lie between are questions of arithmetic about
// one or two moments. A count with no closed form is an unknown sum (see `Symbols::sum`).
#pragma once

#include <map>

#include "verify/symbols.h"

namespace pavo::prover {

struct Event {
  enum class Kind : uint8_t { Acquire, Commit, Wait, Release, Sync, Wgmma, CopyCommit, TmaStore };
  Kind kind = Kind::Sync;
  int pipe = tile::absent;  ///< For the first four kinds.

  bool matches(const tile::Op& op) const;
  auto operator<=>(const Event&) const = default;
};

/// Counts one kind of event, and remembers its answers.
class Counter {
 public:
  Counter(Symbols& symbols, Event event) : symbols_(symbols), event_(event) {}

  Expr before(tile::OpId op);
  /// The events of one execution of the operation, those of its regions included.
  Expr within(tile::OpId op);
  Expr in_item(tile::OpId role);

 private:
  Expr in_region(const tile::Region& region);
  Expr in_trips(tile::OpId loop, const Expr& count);
  Expr in_branches(tile::OpId branch);

  Symbols& symbols_;
  Event event_;
  std::map<tile::OpId, Expr> before_;
  std::map<tile::OpId, Expr> within_;
};

/// The events strictly before `moment(op)` in the same item, role copy and thread. It means
/// something only where `reached(op)`.
Expr count_before(Symbols& symbols, tile::OpId op, Event event);

/// The operations that match, in program order.
std::vector<tile::OpId> operations_of(const tile::Kernel& kernel, Event event);

}  // namespace pavo::prover

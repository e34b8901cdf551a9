#include "verify/counts.h"

#include <algorithm>

namespace pavo::prover {

using namespace tile;

namespace {

class Counter {
 public:
  Counter(Symbols& symbols, Event event)
      : symbols_(symbols), kernel_(symbols.kernel()), event_(event) {}

  /// The events of one pass through a region, up to the operation `stop` if that is in it.
  Expr in_region(const Region& region, OpId stop = absent) {
    Expr total = 0;
    for (const OpId id : region.ops) {
      if (id == stop) break;
      total = total + in_operation(id);
    }
    return total;
  }

  Expr before(OpId id) {
    const OpId parent = kernel_.op(id).parent;
    if (parent == absent) return 0;
    const Op& around = kernel_.op(parent);
    const Region& region = *std::find_if(
        around.regions.begin(), around.regions.end(),
        [&](const Region& x) { return std::find(x.ops.begin(), x.ops.end(), id) != x.ops.end(); });
    Expr total = in_region(region, id);
    if (around.as<For>() != nullptr) total = total + in_trips(parent, symbols_.trip(parent));
    const bool outermost = around.as<Role>() != nullptr || parent == kernel_.grid;
    return outermost ? total : total + before(parent);
  }

 private:
  Expr in_trips(OpId loop, const Expr& count) {
    const Expr each = in_region(kernel_.op(loop).regions[0]);
    return each.is(0) ? 0 : symbols_.sum(each, symbols_.trip(loop), count);
  }

  Expr in_operation(OpId id) {
    const Op& op = kernel_.op(id);
    if (op.as<For>() != nullptr) return in_trips(id, symbols_.trips(id));
    if (const auto* branch = op.as<If>()) {
      const Expr then = in_region(op.regions[0]);
      const Expr otherwise = in_region(op.regions[1]);
      if (then == otherwise) return then;
      const Expr condition = !!symbols_.operand(id, branch->condition);
      // As a multiple of the condition, the sum is the same function for every kind of event.
      const Expr extra = then - otherwise;
      return extra.is_constant() ? otherwise + extra * condition
                                 : select(condition, then, otherwise);
    }
    return Expr::truth(event_.matches(op));
  }

  Symbols& symbols_;
  const Kernel& kernel_;
  Event event_;
};

}  // namespace

bool Event::matches(const Op& op) const {
  const auto calls = [&](PipeAction action) {
    const auto* call = op.as<PipeCall>();
    return call != nullptr && call->action == action && call->pipe == pipe;
  };
  switch (kind) {
    case Kind::Acquire: return calls(PipeAction::Acquire);
    case Kind::Commit: return calls(PipeAction::Commit);
    case Kind::Wait: return calls(PipeAction::Wait);
    case Kind::Release: return calls(PipeAction::Release);
    case Kind::Sync: return op.as<tile::Sync>() != nullptr;
    case Kind::Wgmma: return op.as<tile::Wgmma>() != nullptr;
    case Kind::CopyCommit: return op.as<tile::CopyCommit>() != nullptr;
    case Kind::TmaStore: return op.as<tile::TmaStore>() != nullptr;
  }
  return false;
}

Expr count_before(Symbols& symbols, OpId op, Event event) {
  return Counter(symbols, event).before(op);
}

Expr count_in_item(Symbols& symbols, OpId role, Event event) {
  const Kernel& kernel = symbols.kernel();
  return Counter(symbols, event)
      .in_region(kernel.op(role == absent ? kernel.grid : role).regions[0]);
}

std::vector<OpId> operations_of(const Kernel& kernel, Event event) {
  std::vector<OpId> found;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    if (event.matches(kernel.op(id))) found.push_back(id);
  }
  return found;
}

}  // namespace pavo::prover

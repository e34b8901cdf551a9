#include "verify/counts.h"

namespace pavo::prover {

using namespace tile;

Expr Counter::in_region(const Region& region) {
  Expr total = 0;
  for (const OpId id : region.ops) total = total + within(id);
  return total;
}

Expr Counter::in_trips(OpId loop, const Expr& count) {
  const Expr each = in_region(symbols_.kernel().op(loop).regions[0]);
  return each.is(0) ? 0 : symbols_.sum(each, symbols_.trip(loop), count);
}

Expr Counter::in_branches(OpId branch) {
  const Op& op = symbols_.kernel().op(branch);
  const Expr then = in_region(op.regions[0]);
  const Expr otherwise = in_region(op.regions[1]);
  if (then == otherwise) return then;
  const Expr condition = !!symbols_.operand(branch, op.as<If>()->condition);
  // As a multiple of the condition, an unknown sum is one function for every kind of event.
  const Expr extra = then - otherwise;
  return extra.is_constant() ? otherwise + extra * condition : select(condition, then, otherwise);
}

Expr Counter::within(OpId id) {
  const Op& op = symbols_.kernel().op(id);
  if (op.as<For>() == nullptr && op.as<If>() == nullptr) return Expr::truth(event_.matches(op));
  if (const auto found = within_.find(id); found != within_.end()) return found->second;
  Expr total = op.as<For>() != nullptr ? in_trips(id, symbols_.trips(id)) : in_branches(id);
  return within_.emplace(id, std::move(total)).first->second;
}

Expr Counter::before(OpId id) {
  const OpId parent = symbols_.kernel().op(id).parent;
  if (parent == absent) return 0;
  if (const auto found = before_.find(id); found != before_.end()) return found->second;
  const Op& around = symbols_.kernel().op(parent);
  const bool outermost = around.as<Role>() != nullptr || around.as<Grid>() != nullptr;
  Expr start = outermost ? 0 : before(parent);
  if (around.as<For>() != nullptr) start = start + in_trips(parent, symbols_.trip(parent));
  for (const Region& region : around.regions) {
    Expr total = start;
    for (const OpId sibling : region.ops) {
      before_.emplace(sibling, total);
      total = total + within(sibling);
    }
  }
  return before_.at(id);
}

Expr Counter::in_item(OpId role) {
  const Kernel& kernel = symbols_.kernel();
  const std::vector<OpId>& ops = kernel.op(role == absent ? kernel.grid : role).regions[0].ops;
  return ops.empty() ? 0 : before(ops.back()) + within(ops.back());
}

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

std::vector<OpId> operations_of(const Kernel& kernel, Event event) {
  std::vector<OpId> found;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    if (event.matches(kernel.op(id))) found.push_back(id);
  }
  return found;
}

}  // namespace pavo::prover

// Barrier divergence, and the premise of every count: that a role copy synchronises as one.
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/analyses.h"

namespace pavo::prover {

using namespace tile;

namespace {

template <typename... Actions>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Actions>(op.action) || ...);
}

void check_convergence(Session& session, OpId sync) {
  const Kernel& kernel = session.kernel();
  Symbols& symbols = session.symbols();
  const Expr thread = symbols.thread(role_of(kernel, sync));
  const Expr reached = symbols.reached(sync);
  const Expr other_arrives =
      substitute(reached, {{thread, symbols.fresh("thread", thread.range())}});
  session.prove(
      {.kind = FindingKind::Deadlock,
       .span = kernel.op(sync).span,
       .claim = "every thread reaches this barrier if any does",
       .violation = reached && !other_arrives,
       .hint = "move `pv.sync()` out of conditions and loops that differ between threads"});
}

void check_shuffle(Session& session, OpId shuffle) {
  Symbols& symbols = session.symbols();
  const Expr thread = symbols.thread(role_of(session.kernel(), shuffle));
  const Expr neighbour = thread / warp_size * warp_size + symbols.fresh("lane", {0, warp_size - 1});
  const Expr reached = symbols.reached(shuffle);
  session.prove({FindingKind::Deadlock, session.kernel().op(shuffle).span,
                 "a whole warp reaches this shuffle if any of its threads does",
                 reached && !substitute(reached, {{thread, neighbour}})});
}

}  // namespace

void check_barriers(Session& session) {
  const Kernel& kernel = session.kernel();
  for (const BarrierArray& raw : kernel.barriers) {
    session.undecided(
        FindingKind::Deadlock, raw.span,
        text("the protocol of `{}` is not analysed for all shapes; `--shape` decides one",
             raw.name));
  }
  const bool has_roles = !roles(kernel).empty();
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const Op& op = kernel.op(id);
    const bool is_sync = op.as<Sync>() != nullptr;
    const bool is_collective = is_one_of<PipeCall, CopyCommit, CopyWait, TmaLoad, TmaStore,
                                         TmaStoreWait, Wgmma, WgmmaWait>(op);
    if ((is_sync || is_collective) && has_roles && role_of(kernel, id) == absent) {
      session.undecided(FindingKind::Deadlock, op.span,
                        "synchronisation outside the roles is not analysed");
    } else if (is_collective && op.per_thread) {
      session.undecided(FindingKind::Deadlock, op.span,
                        "this call may differ between threads, which is not analysed");
    } else if (is_sync) {
      check_convergence(session, id);
    } else if (op.as<Shuffle>() != nullptr) {
      check_shuffle(session, id);
    }
  }
}

}  // namespace pavo::prover

// Indices in bounds, and the other conditions that the language puts on single integers.
#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/access.h"
#include "verify/analyses.h"
#include "verify/premises.h"

namespace pavo::prover {

using namespace tile;

namespace {

void check_require(Session& session, OpId id, const Require& require) {
  Symbols& symbols = session.symbols();
  const Exprs element = symbols.element(require.shape);
  const auto at = [&](ValueId value) { return symbols.operand(id, value, element); };
  const Expr value = at(require.value);
  Expr holds = 1;
  if (require.reason == Require::Reason::NonZero) holds = !equal(value, 0);
  if (require.low != absent) holds = holds && at(require.low) <= value;
  if (require.high != absent) holds = holds && value < at(require.high);
  if (require.mask != absent) holds = implies(at(require.mask), holds);

  const bool of_bounds = require.reason == Require::Reason::InBounds;
  const char* expected = of_bounds                                    ? "in bounds"
                         : require.reason == Require::Reason::NonZero ? "not 0"
                                                                      : "in range";
  session.prove({of_bounds ? FindingKind::Bounds : FindingKind::Arithmetic,
                 session.kernel().op(id).span, text("{} is {}", require.subject, expected),
                 symbols.reached(id) && !holds});
}

void check_requires(Session& session, bool of_bounds) {
  const Kernel& kernel = session.kernel();
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* require = kernel.op(id).as<Require>();
    if (require != nullptr && (require->reason == Require::Reason::InBounds) == of_bounds) {
      check_require(session, id, *require);
    }
  }
}

/// TMA clips a stored box at the far edges of the tensor only.
void check_store_origin(Session& session, OpId id, const TmaStore& store) {
  Exprs negative;
  for (const ValueId origin : store.target.origin) {
    negative.push_back(session.symbols().operand(id, origin) < 0);
  }
  session.prove({FindingKind::Bounds, session.kernel().op(id).span,
                 "this TMA store does not start at a negative index",
                 session.symbols().reached(id) && any_of(negative)});
}

/// Whether the value is computed from something that nothing bounds, such as an element of an i64
/// tensor that no `requires` mentions. Such arithmetic wraps, as it does in PyTorch.
bool is_unconstrained(Session& session, const Expr& value, const Expr& reached) {
  constexpr int64_t huge = int64_t{1} << 62;
  for (const Expr::Kind kind : {Expr::Kind::Apply, Expr::Kind::Variable}) {
    for (const Expr& leaf : collect(value, kind)) {
      const bool is_data = leaf.name().front() != '#' || leaf.name().starts_with("#value") ||
                           leaf.name().starts_with("#convert");
      if (!is_data || leaf.range().bounded()) continue;
      if (!session.impossible(reached && (leaf > huge || leaf < -huge))) return true;
    }
  }
  return false;
}

/// The lowering computes with at most 64 bits, and the proofs with whole numbers.
void check_width(Session& session, OpId id) {
  Symbols& symbols = session.symbols();
  const Op& op = session.kernel().op(id);
  const Value& result = session.kernel().value(op.results.at(0));
  if (result.dtype != DType::Index) return;
  const Expr value = symbols.value(op.results[0], symbols.element(result.shape));
  if (value.range().bounded()) return;
  const Expr reached = symbols.reached(id);
  if (is_unconstrained(session, value, reached)) return;
  constexpr int64_t limit = Interval::infinity - (int64_t{1} << 32);
  const Expr overflows =
      reached && (value > limit || value < -limit) && sizes_are_valid(session.kernel());
  session.prove({.kind = FindingKind::Arithmetic,
                 .span = op.span,
                 .claim = "this integer fits in 64 bits",
                 .violation = overflows,
                 .reason = "bound its operands with `pv.requires`"});
}

bool can_grow(const Op& op) {
  if (op.as<Dimension>() != nullptr || op.as<Reduce>() != nullptr || op.as<Scan>() != nullptr)
    return true;
  const auto* map = op.as<Map>();
  if (map == nullptr) return false;
  using enum Function;
  return map->function == Add || map->function == Sub || map->function == Mul ||
         map->function == ShiftLeft;
}

}  // namespace

void check_bounds(Session& session) {
  check_requires(session, true);
  const Kernel& kernel = session.kernel();
  for (const MemoryAccess& access : memory_accesses(session.symbols())) {
    if (access.clipped) {
      const auto* store = kernel.op(access.op).as<TmaStore>();
      if (store != nullptr) check_store_origin(session, access.op, *store);
      continue;
    }
    const Exprs extents = shape_of(kernel, access.memory);
    Exprs inside;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      inside.push_back(between(0, access.indices.at(axis), extents[axis]));
    }
    session.prove({FindingKind::Bounds, kernel.op(access.op).span,
                   text("the indices of `{}` are in bounds", name_of(kernel, access.memory)),
                   access.happens && !all_of(inside)});
  }
}

void check_arithmetic(Session& session) {
  check_requires(session, false);
  const Kernel& kernel = session.kernel();
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    if (can_grow(kernel.op(id))) check_width(session, id);
  }
}

}  // namespace pavo::prover

#include "verify/invariants.h"

#include "verify/sums.h"

namespace pavo::prover {

using namespace tile;

namespace {

/// The trips made so far. Unlike the loop's own variable, it may be all of them.
Expr trips_made() { return Expr::variable("#made", {0, Interval::infinity}); }

struct Carried {
  Expr current;  ///< After `trips_made()` trips.
  Expr initial;
  Expr next;
};

/// The loop whose carried scalar the application stands for, or absent.
OpId carrying_loop(const Symbols& symbols, const Expr& application) {
  const ValueId id = symbols.unknown_value(application);
  if (id == absent) return absent;
  const Value& value = symbols.kernel().value(id);
  const bool is_carried = symbols.kernel().op(value.definer).as<For>() != nullptr;
  return is_carried && value.shape.empty() && !is_float(value.dtype) ? value.definer : absent;
}

std::vector<Carried> opaque_scalars(Symbols& symbols, OpId loop) {
  const Op& op = symbols.kernel().op(loop);
  const Region& body = op.regions[0];
  std::vector<Carried> found;
  for (size_t i = 0; i < body.yields.size(); ++i) {
    const ValueId argument = body.arguments[i + 1];
    if (!symbols.kernel().value(argument).shape.empty()) continue;
    const Expr value = symbols.value(argument);
    if (symbols.unknown_value(value) != argument || carrying_loop(symbols, value) != loop) continue;
    found.push_back({substitute(value, {{symbols.trip(loop), trips_made()}}),
                     symbols.operand(loop, op.as<For>()->initial[i]),
                     symbols.operand(loop, body.yields[i])});
  }
  return found;
}

Exprs guesses(const std::vector<Carried>& scalars, const Exprs& dims) {
  Exprs found;
  for (const Carried& scalar : scalars) {
    const Expr& x = scalar.current;
    found.insert(found.end(), {x >= 0, x >= -1, x <= scalar.initial + trips_made(),
                               x >= scalar.initial - trips_made()});
    for (const Carried& other : scalars) {
      found.insert(found.end(), {x >= other.initial, x <= other.initial, x < other.initial,
                                 x <= other.initial + 1, x <= other.current, x < other.current,
                                 x <= other.current + 1});
    }
    for (const Expr& dim : dims) found.insert(found.end(), {x < dim, x <= dim});
  }
  std::erase_if(found, [](const Expr& guess) { return guess.is_constant(); });
  return found;
}

}  // namespace

const Expr& LoopInvariants::invariant(OpId loop) {
  // While a loop's invariant is being sought, nothing is known of it.
  const auto [entry, is_new] = invariants_.try_emplace(loop, 1);
  const std::vector<OpId>& body = symbols_.kernel().op(loop).regions[0].ops;
  if (!is_new || body.empty()) return entry->second;

  const std::vector<Carried> scalars = opaque_scalars(symbols_, loop);
  const Expr trip = symbols_.trip(loop);
  ExprMap<Expr> at_start = {{trips_made(), 0}};
  ExprMap<Expr> after_trip = {{trips_made(), trip + 1}};
  for (const Carried& scalar : scalars) {
    at_start.emplace(scalar.current, scalar.initial);
    after_trip.emplace(scalar.current, scalar.next);
  }
  Exprs kept = guesses(scalars, symbols_.kernel().contract.dims);
  std::erase_if(kept, [&](const Expr& guess) {
    return !impossible_(symbols_.reached(loop) && !substitute(guess, at_start));
  });
  for (size_t dropped = 1; dropped > 0;) {
    const Expr before =
        symbols_.reached(body.front()) && substitute(all_of(kept), {{trips_made(), trip}});
    dropped = std::erase_if(kept, [&](const Expr& guess) {
      return !impossible_(before && !substitute(guess, after_trip));
    });
  }
  return entry->second = all_of(kept);
}

Expr LoopInvariants::facts(const Expr& condition) {
  Exprs found;
  for (const Expr& application : collect(condition, Expr::Kind::Apply)) {
    const OpId loop = carrying_loop(symbols_, application);
    if (loop == absent) continue;
    // The value on the loop's own trip shows which variable each argument replaces.
    const Expr own = symbols_.value(symbols_.unknown_value(application));
    if (own.name() != application.name()) continue;
    Exprs variables = own.operands();
    variables.back() = trips_made();
    const Expr exists = symbols_.reached(loop) && trips_made() <= symbols_.trips(loop);
    const Exprs& arguments = application.operands();
    found.push_back(
        implies(within_ranges(variables, arguments),
                substitute(implies(exists, invariant(loop)), replacing(variables, arguments))));
  }
  return all_of(found);
}

}  // namespace pavo::prover

// Finds what a loop carries after any number of trips.
//
// The body is described once, with placeholders for the properties of the carried value. That gives
// each property a recurrence such as `zero(t + 1) = zero(t) and the t-th term is 0`. A closed form
// is guessed and then proved by induction; a property that has none becomes an unknown function.
#pragma once

#include "verify/data/content.h"

namespace pavo::prover::data {

struct Loop {
  Loop(Scope reached, tile::OpId op);

  Scope scope;  ///< The loop is reached.
  Expr trip;
  Expr trips;
  /// The trips made so far, over which closed forms are written. Unlike `trip` it reaches `trips`.
  Expr done;

  Scope inside() const { return scope.given(trip < trips); }
  /// Where a closed form has to be right.
  Scope between_trips() const { return scope.given(done <= trips); }
  Assignment on_trip(const Expr& value) const { return assign({trip}, {value}); }
  Assignment after(const Expr& count) const { return assign({done}, {count}); }
};

/// `parameters` are the variables that the carried value depends on, the loop's trip among them.
Content placeholder_content(const std::string& name, const Exprs& parameters, int field_count);

/// The content after `loop.done` trips. `step` is what a trip makes of `placeholder`.
Content solve_recurrence(const Loop& loop, const Content& placeholder, const Content& initial,
                         const Content& step);

}  // namespace pavo::prover::data

// What one element of a tile holds, as conditions on its coordinates and its moment.
//
// For `pv.load(x[row, cols], mask=cols < N, other=-pv.inf)` at column c:
//
//   garbage   never
//   literal   -inf where c >= N
//   fields    row = row and col = c, where c < N
//
// An element that is neither garbage nor a literal is an unknown finite number. Where it is garbage
// the rest means nothing. Elsewhere the literals exclude each other, and a literal has no fields.
#pragma once

#include <map>
#include <set>

#include "ir/function.h"
#include "verify/data/scope.h"

namespace pavo::prover::data {

/// `mixed` and `value` mean something only where the field is present.
struct FieldState {
  Expr present = 0;
  Expr mixed = 0;
  Expr value;

  Expr clean() const { return present && !mixed; }
  bool operator==(const FieldState&) const = default;
};
using Fields = std::map<FieldId, FieldState>;
using FieldSet = std::set<FieldId>;

/// Absent if it is not listed.
FieldState field_of(const Fields& fields, FieldId id);
Fields substitute(const Fields& fields, const Assignment& values);

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Content {
  Expr garbage = 0;  ///< Uninitialised, tagged as garbage, or NaN.
  std::map<double, Expr> literals;
  Fields fields;
  bool positive = false;  ///< Unless it is a literal, it is above 0.

  static Content of_literal(double value);
  static Content of_garbage() { return {.garbage = 1}; }

  Expr is(double literal) const;
  Expr is_literal() const;
  Expr has_fields() const;
  /// Adds a case in which the element is this number. NaN is garbage.
  void add_literal(double value, const Expr& when);
  void drop(const FieldSet& consumed);
};

/// The number that changes nothing under Add, Sub, Max or Min.
double identity_of(Function function);

Content substitute(const Content& content, const Assignment& values);
Content choose(const Scope& scope, const Expr& test, const Content& then, const Content& otherwise);

/// Forgets the values of literals other than 0 and the infinities, as an accumulation does.
Content without_finite_literals(Content content);
/// `result` is the type of the result.
Content transform(Function function, DType result, const Content& operand);
Content combine(const Scope& scope, Function function, DType result, const Content& left,
                const Content& right);
/// Where both have the field, and give it different values.
Expr disagree(const FieldState& left, const FieldState& right);

/// The fields whose value differs from one value of the binder to another.
FieldSet varying_fields(const Scope& scope, const Content& content, const Binder& binder);
/// The Add, Max or Min of the content over the binder, whose range is not empty. Fields that vary
/// must have been dropped, or else they come out mixed.
Content reduce(const Scope& scope, Function function, const Content& content, const Binder& binder);

}  // namespace pavo::prover::data

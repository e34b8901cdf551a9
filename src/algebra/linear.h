// An expression as a straight line in one variable.
#pragma once

#include <optional>

#include "algebra/expr.h"

namespace pavo {

struct Linear {
  Expr scale;
  Expr offset;
};

/// `expr` as `scale * variable + offset`, with both free of the variable.
inline std::optional<Linear> as_linear(const Expr& expr, const Expr& variable) {
  const Expr offset = substitute(expr, {{variable, 0}});
  const Expr scale = substitute(expr, {{variable, 1}}) - offset;
  if (!(scale * variable + offset == expr)) return std::nullopt;
  return Linear{scale, offset};
}

}  // namespace pavo

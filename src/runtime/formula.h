// An expression made ready for every launch to evaluate: its variables are positions in an array.
#pragma once

#include <span>
#include <vector>

#include "algebra/expr.h"

namespace pavo::runtime {

class Formula {
 public:
  /// Every variable must have a slot, and there must be no applications.
  Formula(const Expr& expr, const ExprMap<int>& slots);

  /// Works in 128 bits, since strides multiply dims. Throws ExprOverflow beyond that, or if the
  /// result leaves 64.
  int64_t operator()(std::span<const int64_t> slots) const;

 private:
  using Wide = __int128;
  struct Node {
    Expr::Kind kind = Expr::Kind::Constant;
    int64_t value = 0;  ///< Of a variable, its slot.
    std::vector<Node> operands;
    int64_t coefficient = 1;  ///< As an operand of a sum.
  };

  static Node translate(const Expr& expr, const ExprMap<int>& slots);
  static Wide evaluate(const Node& node, const int64_t* slots);

  Node root_;
};

}  // namespace pavo::runtime

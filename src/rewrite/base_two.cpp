// Keeps scores in units of log 2, so that `pv.exp` becomes `pv.exp2` and its multiplication joins
// the one that scales the scores.
#include <algorithm>
#include <cmath>

#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

/// A constant this large only stands for infinity, in any unit.
constexpr double sentinel = 1e9;

/// The operands that an expression is linear in: scaling them scales it. Empty if there are none.
std::vector<Expression*> linear_parts(Expression& expression) {
  std::vector<Expression>& children = expression.children;
  if (is_binary(expression, Operator::Add) || is_binary(expression, Operator::Subtract)) {
    return {&children[0], &children[1]};
  }
  if (expression.kind == Kind::Subscript) return {&children[0]};
  if (is_call(expression, "max")) return {argument(expression, 0, "x")};
  if (is_call(expression, "full")) return {argument(expression, 1, "value")};
  if (is_call(expression, "maximum"))
    return {argument(expression, 0, "x"), argument(expression, 1, "y")};
  if (is_call(expression, "where"))
    return {argument(expression, 1, "x"), argument(expression, 2, "y")};
  return {};
}

class Converter {
 public:
  explicit Converter(Draft& draft) : draft_(draft), unit_(draft.fresh("LOG2_E")) {}

  void run() {
    walk(product_loop(draft_).statement().body, [&](Expression& each) {
      if (is_call(each, "exp")) collect(each.children[1]);
    });
    for (size_t before = 0; before != exponents_.size();) {
      before = exponents_.size();
      walk_blocks(draft_.grid().body, [&](Block& block) {
        for (Statement& statement : block) {
          if (exponents_.contains(assigned_name(statement))) collect(statement.value);
        }
      });
    }
    convert(draft_.grid().body);
    need(joined_, "no factor in it can take in the change of base");
    draft_.declare(lines("{} = 1.4426950408889634", unit_));
  }

 private:
  void collect(Expression& expression) {
    if (expression.kind == Kind::Name && draft_.fact(expression).is_tile())
      exponents_.insert(expression.text);
    for (Expression* part : linear_parts(expression)) collect(*part);
  }

  bool has_no_unit(const Expression& expression) const {
    const std::optional<double>& constant = draft_.fact(expression).constant;
    return is_call(expression, "zeros") ||
           (constant && (*constant == 0 || std::abs(*constant) >= sentinel));
  }

  bool is_scaled(const Expression& expression) const { return overlap(reads(expression), scaled_); }

  /// Makes the expression's value its old one times log2(e).
  void scale(Expression& expression) {
    if (has_no_unit(expression) || (expression.kind == Kind::Name && is_scaled(expression))) return;
    const std::vector<Expression*> parts = linear_parts(expression);
    if (!parts.empty() && (expression.kind != Kind::Subscript || is_scaled(expression))) {
      if (is_call(expression, "where")) keep(expression.children[1]);
      for (Expression* part : parts) scale(*part);
      return;
    }
    const auto is_scalar = [&](int side) {
      return !draft_.fact(expression.children[side]).is_tile();
    };
    const bool multiplies =
        is_binary(expression, Operator::Multiply) && is_scalar(0) != is_scalar(1);
    const bool divides = is_binary(expression, Operator::Divide) && is_scalar(1);
    const int scalar = (multiplies || divides) && is_scalar(1) ? 1 : 0;
    keep(expression);
    joined_ = joined_ || multiplies || divides;
    if (multiplies || divides) {
      const Expression& factor = expression.children[scalar];
      expression = code("{} * {}", expression.children[1 - scalar],
                        divides ? code("{} / {}", unit_, factor) : code("{} * {}", factor, unit_));
    } else {
      expression = code("{} * {}", expression, unit_);
    }
  }

  /// Keeps the expression's value, now that some of its variables are scaled.
  void keep(Expression& expression) {
    if (expression.kind == Kind::Name && is_scaled(expression)) {
      expression = code("{} / {}", expression, unit_);
    } else if (is_call(expression, "exp") && is_scaled(expression)) {
      scale(expression.children[1]);
      expression = code("pv.exp2({})", expression.children[1]);
    } else if (expression.kind == Kind::Compare && is_scaled(expression)) {
      for (Expression& side : expression.children) scale(side);
    } else {
      for (Expression& child : expression.children) keep(child);
    }
  }

  void convert(Block& block) {
    for (Statement& statement : block) {
      const std::string target = assigned_name(statement);
      const bool scales = exponents_.contains(target) && !has_product(statement);
      scales ? scale(statement.value) : keep(statement.value);
      if (scales) scaled_.insert(target);
      if (!scales) scaled_.erase(target);
      convert(statement.body);
      convert(statement.otherwise);
    }
  }

  Draft& draft_;
  std::string unit_;
  Names exponents_;  ///< The variables that flow into an exponential.
  Names scaled_;     ///< Those that are in the new unit at this point.
  bool joined_ = false;
};

/// `x *= y` as `x = x * y`, so that only assignments need be followed.
void spell_out_updates(Draft& draft) {
  walk_blocks(draft.grid().body, [](Block& block) {
    for (Statement& statement : block) {
      if (statement.kind != Statement::Kind::Augment || statement.targets[0].kind != Kind::Name)
        continue;
      statement.kind = Statement::Kind::Assign;
      statement.value = {.kind = Kind::Binary,
                         .children = {statement.targets[0], statement.value},
                         .operators = {statement.op}};
    }
  });
  draft.reread();
}

}  // namespace

void base_two(Draft& draft, const Setting& /*setting*/) {
  need(calls(product_loop(draft).statement(), "exp"), "its loop has no `pv.exp`");
  spell_out_updates(draft);
  Converter(draft).run();
}

}  // namespace pavo::rewriting

#include "rewrite/flow.h"

#include <algorithm>

#include "rewrite/affine.h"

namespace pavo::rewriting {
namespace {

using StatementTest = std::function<bool(const Statement&)>;

bool is_literal(const Expression& expression, int64_t value) {
  return expression.kind == Kind::Integer && expression.integer == value;
}

bool is_control(const Statement& statement) {
  using enum Statement::Kind;
  return statement.kind == If || statement.kind == For || statement.kind == With;
}

class Slicer {
 public:
  explicit Slicer(const StatementTest& is_root) : is_root_(is_root) {}

  Block run(const Block& block) {
    for (size_t before = SIZE_MAX; before != needed_.size();) {
      before = needed_.size();
      for (const Statement& statement : block) mark(statement);
    }
    return filter(block);
  }

 private:
  /// Returns whether the statement stays.
  bool mark(const Statement& statement) {
    bool stays = is_root_(statement);
    if (!is_control(statement)) {
      stays = stays || (is_pure(statement) && overlap(writes(statement), needed_));
      if (stays) needed_.merge(reads(statement));
      return stays;
    }
    for (const Statement& inner : statement.body) stays = mark(inner) || stays;
    for (const Statement& inner : statement.otherwise) stays = mark(inner) || stays;
    if (stays) needed_.merge(reads(statement.value));
    return stays;
  }

  Block filter(const Block& block) {
    Block kept;
    bool after_blank_line = false;
    for (const Statement& statement : block) {
      after_blank_line = after_blank_line || statement.after_blank_line;
      if (!mark(statement)) continue;
      Statement& copy = kept.emplace_back(statement);
      copy.after_blank_line = std::exchange(after_blank_line, false);
      if (!is_control(statement)) continue;
      copy.body = filter(statement.body);
      copy.otherwise = filter(statement.otherwise);
    }
    return kept;
  }

  const StatementTest& is_root_;
  Names needed_;
};

/// The innermost part that passes the test, and that is evaluated whenever the whole is.
Expression* find_part(Expression& expression, const Test& test, bool may_be_whole) {
  const bool is_lazy = expression.kind == Kind::Lambda || expression.kind == Kind::Comprehension ||
                       expression.kind == Kind::Conditional || expression.kind == Kind::And ||
                       expression.kind == Kind::Or;
  if (is_lazy) return nullptr;
  for (Expression& child : expression.children) {
    if (Expression* found = find_part(child, test, true)) return found;
  }
  return may_be_whole && test(expression) ? &expression : nullptr;
}

}  // namespace

Expression Range::trips() const {
  const Expression length = (Sum(stop) - Sum(start)).spelt();
  return is_literal(step, 1) ? length : code("pv.cdiv({}, {})", length, step);
}

Expression Range::at(const Expression& trip) const {
  return (Sum(start) + Sum(is_literal(step, 1) ? trip : code("{} * {}", trip, step))).spelt();
}

Expression Range::spelt(const Expression& first, const Expression& last) const {
  if (!is_literal(step, 1)) return code("range({}, {}, {})", first, last, step);
  return is_literal(first, 0) ? code("range({})", last) : code("range({}, {})", first, last);
}

std::optional<Range> range_of(const Draft& draft, const Statement& statement) {
  const std::vector<Expression>& parts = statement.value.children;
  if (statement.kind != Statement::Kind::For || statement.targets[0].kind != Kind::Name ||
      statement.value.kind != Kind::Call || print(parts[0]) != "range" || parts.size() < 2) {
    return std::nullopt;
  }
  Range range{statement.targets[0].text, parts.size() > 2 ? parts[1] : code("0"),
              parts[parts.size() > 2 ? 2 : 1], parts.size() > 3 ? parts[3] : code("1")};
  if (draft.integer(range.step).value_or(0) < 1) return std::nullopt;
  const std::optional<Expr> first =
      is_literal(range.start, 0) ? std::optional(Expr(0)) : draft.fact(range.start).integer;
  const std::optional<Expr>& last = draft.fact(range.stop).integer;
  range.is_never_empty = first && last && (*first < *last).is_true();
  return range;
}

std::optional<Place> find(Block& block, const StatementTest& test) {
  for (size_t i = 0; i < block.size(); ++i) {
    if (test(block[i])) return Place{&block, i};
    if (block[i].kind == Statement::Kind::Define) continue;
    if (const auto found = find(block[i].body, test)) return found;
    if (const auto found = find(block[i].otherwise, test)) return found;
  }
  return std::nullopt;
}

Place product_loop(Draft& draft) {
  const std::optional<Place> found = find(draft.grid().body, [&](const Statement& statement) {
    const auto is_product = [](const Statement& each) {
      return !is_control(each) && has_product(each);
    };
    return range_of(draft, statement) && std::ranges::any_of(statement.body, is_product);
  });
  need(found.has_value(), "it has no loop over a range with a product in it");
  return *found;
}

Statement& math_role(Draft& draft) {
  const std::optional<Place> found = find(draft.grid().body, [](const Statement& statement) {
    return statement.kind == Statement::Kind::With && has_product(statement);
  });
  need(found.has_value(), "it has no role that multiplies");
  return found->statement();
}

bool is_pure(const Statement& statement) {
  using enum Statement::Kind;
  if (statement.kind == Define) return true;
  if (statement.kind != Assign && statement.kind != Augment) return false;
  const auto has_effect = [](const Expression& each) {
    return is_method(each, "wait") || is_method(each, "acquire") || is_call(each, "wgmma");
  };
  const auto stores = [](const Expression& target) {
    return contains(target, [](const Expression& each) { return each.kind == Kind::Subscript; });
  };
  return !contains(statement, has_effect) && std::ranges::none_of(statement.targets, stores);
}

Block slice(const Block& block, const StatementTest& is_root) { return Slicer(is_root).run(block); }

void remove_dead_code(Block& block) {
  block = slice(block, [](const Statement& statement) {
    return is_control(statement) ? statement.kind == Statement::Kind::With : !is_pure(statement);
  });
}

bool hoist(Draft& draft, const Test& test, const std::string& name) {
  bool any = false;
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      Statement& statement = block[i];
      const std::string target = assigned_name(statement);
      Expression* part =
          is_control(statement) ? nullptr : find_part(statement.value, test, target.empty());
      if (part == nullptr) continue;
      const Expression value = std::exchange(*part, code("None"));
      // `s = f(part)` may go through `s`, if nothing else in it reads that.
      const bool reuses = !target.empty() && !reads(statement.value).contains(target) &&
                          find_part(statement.value, test, true) == nullptr;
      const std::string variable = reuses ? target : draft.fresh(name);
      *part = code("{}", variable);
      Statement rest = statement;
      rest.comments.clear();
      rest.after_blank_line = false;
      replace(block, i, 1, {line("{} = {}", variable, value), std::move(rest)});
      any = true;
    }
  });
  return any;
}

}  // namespace pavo::rewriting

// Rewrites within plain tile code, which also leave it in the forms that the others look for.
#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

/// An index that counts along one axis of a gather.
struct Run {
  Affine index;
  size_t from_last = 0;        ///< The gather's axis, counted from its last.
  std::optional<Expr> extent;  ///< Of the view's axis.
};

bool same_lines(const Affine& first, const Affine& second, int64_t sign) {
  return first.lines.size() == 1 && first.lines[0].times == sign &&
         print(first.lines[0].length) == print(second.lines[0].length);
}

/// Whether a box's own clipping does what this part of a mask does.
bool is_clipping(const Draft& draft, const Affine& limit, const Run& run) {
  if (same_lines(limit, run.index, -1)) return (limit.scalars + run.index.scalars).is_zero();
  if (!same_lines(limit, run.index, 1)) return false;
  const Sum end = run.index.scalars + 1 - limit.scalars;
  Expr value = end.constant;
  for (const auto& [atom, times] : end.terms) {
    if (!draft.fact(atom).integer) return false;
    value = value + *draft.fact(atom).integer * times;
  }
  return run.extent == value;
}

/// The box that holds the same elements as a gather under this mask, if there is one.
std::optional<Expression> as_box(const Draft& draft, const Expression& gather,
                                 const Expression* mask) {
  const Fact& place = draft.fact(gather);
  if (gather.kind != Kind::Subscript || place.kind != Fact::Kind::Gather) return std::nullopt;
  const std::vector<const Expression*> indices = items_of(gather.children[1]);
  const Fact& view = draft.fact(gather.children[0]);
  if (indices.size() != view.axes.size()) return std::nullopt;
  std::vector<Run> runs;
  std::vector<std::string> selection;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const tile::Shape& shape = draft.fact(*indices[axis]).shape;
    selection.push_back(shape.empty() ? print(*indices[axis]) : ":");
    if (shape.empty()) continue;
    const std::optional<Affine> index = affine(draft, *indices[axis]);
    if (!index || index->lines.size() != 1 || index->lines[0].times != 1) return std::nullopt;
    runs.push_back({*index, static_cast<size_t>(shape.end() - std::ranges::max_element(shape) - 1),
                    view.whole_extents[axis]});
  }
  const bool in_order = std::ranges::is_sorted(runs, std::greater(), &Run::from_last);
  const bool shares_axis = std::ranges::adjacent_find(runs, {}, &Run::from_last) != runs.end();
  if (runs.empty() || runs.size() != place.shape.size() || shares_axis ||
      (!in_order && runs.size() != 2)) {
    return std::nullopt;
  }
  const auto limits = mask != nullptr ? as_limits(draft, *mask) : std::vector<Affine>();
  const auto is_clipped = [&](const Affine& limit) {
    return std::ranges::any_of(runs,
                               [&](const Run& run) { return is_clipping(draft, limit, run); });
  };
  if (!limits || !std::ranges::all_of(*limits, is_clipped)) return std::nullopt;

  while (!selection.empty() && selection.back() == ":") selection.pop_back();
  const std::string origin =
      join(runs, "", [](const Run& run) { return print(run.index.scalars.spelt()) + ","; });
  const std::string shape =
      join(runs, "", [](const Run& run) { return print(run.index.lines[0].length) + ","; });
  const std::string chosen = selection.empty() ? "" : text("[{}]", join(selection));
  return transposed(code("{}{}.tile(({}), ({}))", gather.children[0], chosen, origin, shape),
                    !in_order);
}

/// `x @ y` and its sums, as single calls of `pv.mma`.
void fold_sums(const Draft& draft, Expression& expression) {
  for (Expression& child : expression.children) fold_sums(draft, child);
  const Fact result = draft.fact(expression);
  if (is_binary(expression, Operator::MatrixMultiply)) {
    Expression product = code("pv.mma(x, y)");
    std::ranges::move(expression.children, product.children.begin() + 1);
    expression = std::move(product);
  } else if (is_call(expression, "mma")) {
    Expression product = code("pv.mma(x, y)");
    product.children[1] = *argument(expression, 0, "x");
    product.children[2] = *argument(expression, 1, "y");
    const Expression* sum = argument(expression, 2, "acc");
    if (sum != nullptr && !is_call(*sum, "zeros")) product.children.push_back(*sum);
    expression = std::move(product);
  } else if (is_binary(expression, Operator::Add)) {
    for (const int side : {1, 0}) {
      Expression product = expression.children[side];
      const Expression& other = expression.children[1 - side];
      const Fact& addend = draft.fact(other);
      if (!is_call(product, "mma") || product.children.size() != 3) continue;
      if (addend.dtype != DType::F32 || addend.shape != result.shape) continue;
      product.children.push_back(other);
      expression = std::move(product);
      return;
    }
  }
}

void fold_statement(const Draft& draft, Statement& statement) {
  fold_sums(draft, statement.value);
  if (statement.kind == Statement::Kind::Augment && statement.op == Operator::Add &&
      statement.targets[0].kind == Kind::Name && is_call(statement.value, "mma") &&
      statement.value.children.size() == 3) {
    statement.kind = Statement::Kind::Assign;
    statement.value.children.push_back(statement.targets[0]);
  }
}

/// What to call a factor that has no name.
std::string name_for(const Draft& draft, const Expression& factor) {
  if (is_call(factor, "load")) {
    const Fact& source = draft.fact(*argument(factor, 0, "source"));
    if (source.memory.space == tile::Space::Global) {
      return draft.built().contract.tensors[source.memory.index].name + "_tile";
    }
  }
  const bool converts = is_method(factor, "to") && receiver(factor).kind == Kind::Name;
  return converts ? text("{}_{}", receiver(factor).text, name(draft.fact(factor).dtype)) : "factor";
}

/// Gives the factors and the accumulator of the product at `position` variables of their own.
void name_operands(Draft& draft, Block& block, size_t& position) {
  Statement product = block[position];
  Block named;
  for (const size_t side : {1, 2}) {
    Expression& factor = product.value.children[side];
    const auto [base, flips] = untransposed(factor);
    if (base->kind == Kind::Name) continue;
    const std::string variable = draft.fresh(name_for(draft, *base));
    named.push_back(line("{} = {}", variable, *base));
    factor = transposed(code("{}", variable), flips);
  }
  if (product.value.children.size() > 3 && product.value.children[3].kind != Kind::Name) {
    const Expression sum = std::exchange(product.value.children[3], code("None"));
    const std::string target = assigned_name(product);
    const std::string variable =
        reads(product.value).contains(target) ? draft.fresh("start") : target;
    named.push_back(line("{} = {}", variable, sum));
    product.value.children[3] = code("{}", variable);
  }
  if (named.empty()) return;
  named.push_back(line("{} = {}", product.targets[0], product.value));
  const size_t added = named.size() - 1;
  replace(block, position, 1, std::move(named));
  position += added;
}

bool loads_only_inputs(const Draft& draft, const Statement& statement) {
  return !contains(statement, [&](const Expression& each) {
    const Fact& fact = draft.fact(each);
    if (fact.kind != Fact::Kind::View && fact.kind != Fact::Kind::Gather) return false;
    return fact.memory.space != tile::Space::Global ||
           draft.built().contract.tensors[fact.memory.index].access != Access::In;
  });
}

/// Returns how many statements it put before the loop at `position`.
size_t hoist_invariants(const Draft& draft, Block& block, size_t position) {
  Statement loop = block[position];
  Block hoisted;
  for (size_t i = 0; i < loop.body.size();) {
    const Statement& statement = loop.body[i];
    if (draft.definition(assigned_name(statement)) != nullptr && is_pure(statement) &&
        !overlap(reads(statement), writes(loop)) && loads_only_inputs(draft, statement)) {
      hoisted.push_back(statement);
      loop.body.erase(loop.body.begin() + i);
    } else {
      ++i;
    }
  }
  if (std::ranges::none_of(hoisted, [](const Statement& each) { return calls(each, "load"); }))
    return 0;
  const size_t count = hoisted.size();
  block[position] = std::move(loop);
  insert(block, position, std::move(hoisted));
  return count;
}

}  // namespace

void boxes(Draft& draft, const Setting& /*setting*/) {
  bool any = false;
  walk(draft.grid().body, [&](Expression& each) {
    const bool loads = is_call(each, "load");
    if (!loads && !is_call(each, "store")) return;
    const Expression* other = loads ? argument(each, 2, "other") : nullptr;
    if (other != nullptr && draft.fact(*other).constant != 0.0) return;
    const std::optional<Expression> box =
        as_box(draft, *argument(each, 0, loads ? "source" : "target"),
               argument(each, loads ? 1 : 2, "mask"));
    if (!box) return;
    each = loads ? code("pv.load({})", *box)
                 : code("pv.store({}, {})", *box, *argument(each, 1, "value"));
    any = true;
  });
  need(any, "no gather in it is a box");
  remove_dead_code(draft.kernel.body);
}

void accumulate(Draft& draft, const Setting& /*setting*/) {
  need(has_product(draft.grid()), "it has no product");
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (Statement& statement : block) fold_statement(draft, statement);
  });
  hoist(draft, [](const Expression& each) { return is_call(each, "mma"); }, "product");
  draft.reread();
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      if (!assigned_name(block[i]).empty() && is_call(block[i].value, "mma"))
        name_operands(draft, block, i);
    }
  });
}

void hoist_loads(Draft& draft, const Setting& /*setting*/) {
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      if (range_of(draft, block[i])) i += hoist_invariants(draft, block, i);
    }
  });
}

}  // namespace pavo::rewriting

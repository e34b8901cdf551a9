// Masks that hide scores: most blocks need none, and some are hidden whole.
#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

/// Its exponential is 0 beside that of any real score.
constexpr double hidden_score = -1e9;

/// `pv.where(condition, value, constant)`, either way round.
struct Mask {
  size_t value = 0;  ///< The child of the call that is kept.
  double fill = 0;
  std::vector<Affine> limits;  ///< It is kept where all of these are at most 0.
};

std::optional<Mask> mask_of(const Draft& draft, const Expression& expression) {
  if (!is_call(expression, "where") || expression.children.size() != 4) return std::nullopt;
  for (const size_t value : {2, 3}) {
    const std::optional<double>& fill = draft.fact(expression.children[5 - value]).constant;
    if (!fill || draft.fact(expression.children[value]).shape != draft.fact(expression).shape)
      continue;
    if (auto limits = as_limits(draft, expression.children[1], value == 3))
      return Mask{value, *fill, std::move(*limits)};
  }
  return std::nullopt;
}

/// The values of a loop's variable for which some element is within a limit.
struct Bound {
  bool is_upper = false;
  Expression value;  ///< One past the last, or else the first.
};

std::optional<Bound> bound_from(const Draft& draft, const Range& range, const Affine& limit) {
  Sum rest = limit.least();
  const auto varies = [&](const Sum::Term& term) {
    return draft.sources_of(term.atom).contains(range.variable);
  };
  const auto term = std::ranges::find_if(rest.terms, varies);
  if (std::ranges::count_if(rest.terms, varies) != 1 || std::abs(term->times) != 1)
    return std::nullopt;
  const Expression atom = draft.resolved(term->atom);
  const bool is_upper = term->times == 1;
  rest.terms.erase(term);
  const Expression edge = (is_upper ? Sum(1) - rest : rest).spelt();
  if (print(atom) == range.variable) {
    // The loop keeps to the multiples of its step.
    return Bound{is_upper,
                 is_upper ? edge : code("pv.cdiv({}, {}) * {}", edge, range.step, range.step)};
  }
  for (const int side : {0, 1}) {
    if (!is_binary(atom, Operator::Multiply) || print(atom.children[side]) != range.variable)
      continue;
    const Expression& stride = atom.children[1 - side];
    if (draft.integer(stride).value_or(0) > 0)
      return Bound{is_upper, code("pv.cdiv({}, {})", edge, stride)};
  }
  return std::nullopt;
}

}  // namespace

void skip_masked_blocks(Draft& draft, const Setting& /*setting*/) {
  const Names items = reads(draft.grid().targets[0]);
  Statement& loop = product_loop(draft).statement();
  const Range range = *range_of(draft, loop);
  const auto follows_item = [&](const Expression& bound) {
    return overlap(draft.sources_of(bound), items);
  };
  Expression start = range.start;
  Expression stop = range.stop;
  walk(loop.body, [&](Expression& each) {
    const std::optional<Mask> mask = mask_of(draft, each);
    if (!mask || mask->fill > hidden_score) return;
    for (const Affine& limit : mask->limits) {
      const std::optional<Bound> bound = bound_from(draft, range, limit);
      if (!bound || !follows_item(bound->value)) continue;
      if (bound->is_upper && !follows_item(range.stop))
        stop = code("min({}, {})", stop, bound->value);
      if (!bound->is_upper && print(range.start) == "0")
        start = code("max({}, {})", start, bound->value);
    }
  });
  need(print(start) != print(range.start) || print(stop) != print(range.stop),
       "no mask hides whole steps of its loop");
  loop.value = range.spelt(start, stop);
}

void mask_edges(Draft& draft, const Setting& /*setting*/) {
  need(has_product(draft.grid()), "it has no product");
  if (hoist(
          draft, [&](const Expression& each) { return mask_of(draft, each).has_value(); },
          "masked"))
    draft.reread();
  Block& body = product_loop(draft).statement().body;
  bool any = false;
  for (size_t i = 0; i < body.size(); ++i) {
    const std::string target = assigned_name(body[i]);
    Expression where = body[i].value;
    const std::optional<Mask> mask = target.empty() ? std::nullopt : mask_of(draft, where);
    if (!mask || draft.sources_of(where.children[1]).contains(target)) continue;
    const Expression kept = std::exchange(where.children[mask->value], code("{}", target));
    const std::string crosses = join(mask->limits, " or ", [](const Affine& limit) {
      return print(limit.greatest().is_positive());
    });
    Block edited = print(kept) == target ? Block() : lines("{} = {}", target, kept);
    append(edited, lines("if {}:\n    {} = {}", crosses, target, where));
    const size_t added = edited.size() - 1;
    replace(body, i, 1, std::move(edited));
    i += added;
    any = true;
  }
  need(any, "its loop has no mask made of comparisons of coordinates");
}

}  // namespace pavo::rewriting

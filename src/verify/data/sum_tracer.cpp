#include "verify/data/sum_tracer.h"

#include <algorithm>
#include <array>

#include "ir/tile_linearity.h"
#include "ir/tile_queries.h"

namespace pavo::prover::data {
namespace {

using tile::absent;
using tile::OpId;
using tile::ValueId;

/// Adds the sums of `more`, none of which is open.
void add_closed(Sums& sums, const Sums& more) {
  append(sums.beside, more.beside);
  append(sums.nested, more.nested);
}

void restrict_closed(Sums& sums, const Expr& condition) {
  restrict(sums.beside, condition);
  restrict(sums.nested, condition);
}

/// Merges two results of `as_sum`.
void merge(Sums& sums, const Sums& more) {
  Sum& sum = sums.open.at(0);
  append(sum.families, more.open.at(0).families);
  sum.over.insert(more.open[0].over.begin(), more.open[0].over.end());
  add_closed(sums, more);
}

int rank(const Sum& sum) {
  return (sum.function == Function::Add ? 2 : 0) + (sum.reduces() ? 1 : 0);
}

/// The open sum of the highest rank, if there is any.
const Sum* plainest(const Sums& sums) {
  const auto found = std::max_element(sums.open.begin(), sums.open.end(),
                                      [](const Sum& a, const Sum& b) { return rank(a) < rank(b); });
  return found == sums.open.end() ? nullptr : &*found;
}

/// Where the element is a literal that no reduction of terms gives.
Expr is_folded(const Content& left, const Content& right) {
  const auto finite = [](const Content& x) {
    return x.is_literal() && !without_finite_literals(x).is_literal();
  };
  return (finite(left) && right.is_literal()) || (finite(right) && left.is_literal());
}

}  // namespace

Function function_of(Promise::Over over) {
  if (over == Promise::Over::Sum) return Function::Add;
  return over == Promise::Over::Max ? Function::Max : Function::Min;
}

bool speaks_of(const Promise::Terms& terms, const Sum& sum) {
  const FieldSet summed = summed_fields(terms);
  return sum.function == function_of(terms.over) &&
         std::any_of(summed.begin(), summed.end(),
                     [&](FieldId id) { return sum.over.contains(id); });
}

SumTracer::SumTracer(Contents& contents, int tensor)
    : contents_(contents),
      graph_(contents.graph()),
      memo_(graph_),
      nonlinear_(tile::nonlinear_products(graph_.kernel())) {
  for (const Promise& promise : graph_.kernel().contract.promises) {
    if (promise.tensor != tensor || !promise.terms) continue;
    promises_.push_back(&*promise.terms);
    for (const Field& field : promise.terms->fields) listed_.insert(field.id);
  }
}

bool SumTracer::is_followed(Function function) const {
  return function == Function::Add ||
         std::any_of(promises_.begin(), promises_.end(), [&](const Promise::Terms* terms) {
           return function_of(terms->over) == function;
         });
}

bool SumTracer::matters(const Sum& sum, bool inner) const {
  return std::any_of(promises_.begin(), promises_.end(), [&](const Promise::Terms* terms) {
    return (terms->inner || !inner) && (sum.hole || sum.has_hole() || speaks_of(*terms, sum));
  });
}

Fields SumTracer::listed(const Fields& fields) const {
  Fields kept = fields;
  std::erase_if(kept, [&](const auto& entry) { return !listed_.contains(entry.first); });
  return kept;
}

void SumTracer::nest(Sums& sums) const {
  std::erase_if(sums.beside, [&](const Sum& sum) { return !matters(sum, true); });
  append(sums.nested, sums.beside);
  sums.beside.clear();
}

void SumTracer::nest_extremes(Sums& sums) const {
  const auto extremes =
      std::stable_partition(sums.beside.begin(), sums.beside.end(),
                            [](const Sum& sum) { return sum.function == Function::Add; });
  std::copy_if(extremes, sums.beside.end(), std::back_inserter(sums.nested),
               [&](const Sum& sum) { return matters(sum, true); });
  sums.beside.erase(extremes, sums.beside.end());
}

Sums SumTracer::close(Node node, Function function, const Expr& kept) {
  Sums sums = of(node);
  for (Sum& sum : sums.open) {
    const Expr stays = sum.function == function ? kept : 0;
    if (!stays.is_true() && matters(sum, false)) {
      std::vector<Sum> closed = {sum};
      restrict(closed, !stays && !contents_.of(node).is_literal());
      append(sums.beside, closed);
    }
    sum.guard = sum.guard && stays;
  }
  restrict(sums.open, 1);
  return sums;
}

Sums SumTracer::as_sum(Node node, Function function, const Expr& kept) {
  Sums sums = close(node, function, kept);
  if (sums.open.empty()) sums.open = {Sum{{.guard = 0}, function}};
  Sum& sum = sums.open[0];
  if (sum.guard.is_true()) return sums;
  const Content content = contents_.of(node);
  restrict(sum.families, sum.guard);
  sum.families.push_back(
      {{.guard = !sum.guard && !content.is(identity_of(function))}, listed(content.fields)});
  restrict(sum.families, 1);
  sum.guard = 1;
  return sums;
}

void SumTracer::require_few(Node node, const Sums& sums) const {
  constexpr size_t most_families = 600;
  if (sums.size() <= most_families) return;
  throw Unsupported{graph_.op_of(node).span,
                    "this sum is written out in too many parts; use a loop or `pv.sum`"};
}

Sums SumTracer::of(Node node) {
  return memo_.get(node, [&] {
    Sums sums = describe(node);
    require_few(node, sums);
    return sums;
  });
}

Sums SumTracer::describe(Node node) {
  if (const Access* read = graph_.read(node)) return describe_read(node, *read);
  const Carried* carried = graph_.carried(node);
  if (!graph_.is_data(carried != nullptr ? carried->argument : node)) return {};
  if (carried == nullptr) return describe_value(node);
  if (node == carried->closed_form) return describe_carried(*carried);
  const Loop& loop = contents_.loop(carried->loop);
  return substitute(of(carried->closed_form),
                    loop.after(node == carried->argument ? loop.trip : loop.trips));
}

Sums SumTracer::describe_value(ValueId value) {
  const OpId id = graph_.kernel().value(value).definer;
  const tile::Op& op = graph_.kernel().op(id);
  if (graph_.is_reduction(id)) return describe_reduction(id);
  if (const auto* map = op.as<tile::Map>()) return describe_map(id, *map);
  if (op.as<tile::Rearrange>() != nullptr || op.as<tile::Shuffle>() != nullptr) {
    return substitute(of(tile::operands(op).at(0)), contents_.rearranged(id));
  }

  if (graph_.product(id) != nullptr) return describe_product(id);
  if (const auto* branch = op.as<tile::If>()) {
    const auto at = std::find(op.results.begin(), op.results.end(), value) - op.results.begin();
    return choose(contents_.truth(id, branch->condition), of(op.regions[0].yields.at(at)),
                  of(op.regions[1].yields.at(at)));
  }
  return {};
}

Sums SumTracer::describe_map(OpId id, const tile::Map& map) {
  const tile::Values& x = map.operands;
  switch (map.function) {
    case Function::Select: return choose(contents_.truth(id, x[0]), of(x[1]), of(x[2]));
    case Function::Convert: return of(x[0]);
    case Function::Neg: return close(x[0], Function::Add, 1);
    case Function::Add:
    case Function::Sub: return describe_merge(id, Function::Add, x);
    case Function::Max:
    case Function::Min: return describe_merge(id, map.function, x);
    case Function::Mul:
    case Function::Div:
      if (nonlinear_[id]) break;
      return describe_scaling(map);
    default: break;
  }
  Sums sums;
  for (const ValueId operand : x) add_closed(sums, close(operand));
  if (sums.size() > 0) {
    restrict_closed(sums, !contents_.of(graph_.kernel().op(id).results[0]).is_literal());
  }
  return sums;
}

Sums SumTracer::describe_merge(OpId id, Function function, const tile::Values& operands) {
  const Content left = contents_.of(operands[0]);
  const Content right = contents_.of(operands[1]);
  const bool accumulates = contents_.accumulates(id);
  const FieldSet consumed = accumulates ? contents_.consumed(id) : FieldSet{};
  FieldSet over = consumed;
  const Scope usable = contents_.scope(id).given(!left.garbage && !right.garbage);
  for (const auto& [field, state] : left.fields) {
    if (!usable.never(disagree(state, field_of(right.fields, field)))) over.insert(field);
  }
  // A maximum over no field is a clamp, such as ReLU, and leaves the sums under it outermost.
  const bool hides = function == Function::Add ? !consumed.empty() : !over.empty();
  if (hides && !is_followed(function)) return {};

  const bool centres =
      !accumulates && graph_.kernel().op(id).as<tile::Map>()->function == Function::Sub;
  Sums sums = as_sum(operands[0], function);
  const bool finished = centres && is_centring(operands[1], operands[0]);
  merge(sums, as_sum(operands[1], function, Expr::truth(!finished)));
  sums.open[0].over.merge(over);
  if (accumulates && graph_.accumulations(id).empty()) {
    const FieldSet& all = sums.open[0].over;
    for (Family& family : sums.open[0].families) family.through.insert(all.begin(), all.end());
  }
  if (hides) nest(sums);
  if (function == Function::Add && sums.open[0].reduces()) nest_extremes(sums);
  if (!accumulates) restrict(sums.open, !is_folded(left, right));
  // `x - mean` is one term, unless its operands disagree on a field that a promise may sum.
  if (finished && !sums.open.empty() && !matters(sums.open[0], false)) {
    restrict(sums.open, !of(operands[1]).open_sum(Function::Add)->guard);
  }
  if (!is_followed(function)) sums.open.clear();
  return sums;
}

bool SumTracer::is_centring(Node total, Node other) {
  const Sums own = of(total);
  const Sums others = of(other);
  const Sum* sum = own.open_sum(Function::Add);
  const Sum* rival = others.open_sum(Function::Add);
  if (sum == nullptr || (rival != nullptr && rival->reduces())) return false;
  const Fields fields = contents_.of(other).fields;
  for (const Promise& promise : graph_.kernel().contract.promises) {
    // Unless the element is promised the field as its own, it is just one more term.
    for (const FieldId id : promise.terms ? FieldSet{} : named_fields(promise)) {
      if (sum->over.contains(id) && fields.contains(id)) return true;
    }
  }
  return false;
}

Sums SumTracer::describe_scaling(const tile::Map& map) {
  const bool divides = map.function == Function::Div;
  const std::array<Sums, 2> sides = {of(map.operands[0]), of(map.operands[1])};
  Sums sums;
  for (const int side : {0, 1}) {
    if (sides[side].size() == 0 && sides[side].beside.empty() && sides[side].nested.empty())
      continue;
    const Sum* own = plainest(sides[side]);
    const Sum* other = plainest(sides[1 - side]);
    // Of two sums that are multiplied, one keeps its terms only if it is more plainly a sum.
    Expr kept = Expr::truth(own != nullptr && !(divides && side == 1));
    if (!divides && own != nullptr && other != nullptr && rank(*own) <= rank(*other)) {
      kept = !other->guard;
    }
    Sums part = close(map.operands[side], own != nullptr ? own->function : Function::Add, kept);
    const Content factor = contents_.of(map.operands[1 - side]);
    const Expr vanishes =
        divides && side == 0 ? factor.is(infinity) || factor.is(-infinity) : factor.is(0);
    restrict_closed(part, !vanishes);
    for (Sum& sum : part.open) {
      restrict(sum.families, !vanishes);
      for (Family& family : sum.families) gain(family, listed(factor.fields));
    }
    if (!part.open.empty()) {
      sums.open =
          sums.open.empty() ? part.open : choose(part.open[0].guard, {part.open}, {sums.open}).open;
    }
    add_closed(sums, part);
  }
  return sums;
}

Sums SumTracer::describe_reduction(OpId id) {
  const Reduction& axis = contents_.reduction(id);
  const FieldSet& consumed = contents_.consumed(id);
  const bool hides = !consumed.empty();
  if (hides && !is_followed(axis.function)) return {};
  Sums sums = substitute(as_sum(axis.operand, axis.function), axis.element);
  if (hides) nest(sums);
  repeat(sums.beside, axis.k);
  repeat(sums.nested, axis.k);
  Sum& sum = sums.open.at(0);
  repeat(sum.families, axis.k);
  sum.over.insert(consumed.begin(), consumed.end());
  for (Family& family : sum.families) family.through.insert(sum.over.begin(), sum.over.end());
  if (!is_followed(axis.function)) sums.open.clear();
  return sums;
}

Sums SumTracer::describe_product(OpId id) {
  const Product& product = *graph_.product(id);
  const Factors& factors = contents_.factors(id);
  const FieldSet& consumed = contents_.consumed(id);
  const Content term = contents_.term(id);
  const Expr counts = !term.is(0);

  // Each product is one term, with the sums of its factors nested inside.
  Sums sums = {.open = {Sum{{}, Function::Add, consumed}}};
  sums.open[0].families = {Family{{.guard = counts}, listed(term.fields), consumed}};
  repeat(sums.open[0].families, factors.k);
  const auto is_inner = [](const Promise::Terms* terms) { return terms->inner; };
  if (consumed.empty() || std::any_of(promises_.begin(), promises_.end(), is_inner)) {
    add_closed(sums, substitute(close(product.left), factors.left));
    add_closed(sums, substitute(close(product.right), factors.right));
    if (!consumed.empty()) nest(sums);
    restrict_closed(sums, counts);
    repeat(sums.beside, factors.k);
    repeat(sums.nested, factors.k);
  }
  if (product.accumulator == absent) return sums;
  Sums before = as_sum(product.accumulator, Function::Add);
  if (!consumed.empty()) nest(before);
  merge(before, sums);
  return before;
}

Sums SumTracer::describe_read(Node node, const Access& read) {
  contents_.of(node);
  return contents_.is_cyclic(node) ? describe_cyclic(node, read) : describe_writers(node, read);
}

Sums SumTracer::describe_writers(Node node, const Access& read, size_t first) {
  const Writers& writers = contents_.writers(node);
  Sums sums;
  for (size_t i = writers.list.size(); i-- > first;) {
    const Writer& writer = writers.list[i];
    const Sums written = substitute(of(writer.write->value), writer.instance);
    const bool last_resort = writers.complete && i + 1 == writers.list.size();
    sums = last_resort ? written : choose(writer.when, written, sums);
  }
  return choose(read.mask, sums, read.value == absent ? Sums{} : of(read.value));
}

}  // namespace pavo::prover::data

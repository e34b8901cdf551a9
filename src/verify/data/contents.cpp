#include "verify/data/contents.h"

#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/data/folding.h"
#include "verify/data/promised_fields.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

using tile::absent;
using tile::OpId;
using tile::ValueId;

Content of_constant(const tile::Constant& constant, DType type) {
  const double value = is_float(type) ? constant.real : static_cast<double>(constant.integer);
  const std::optional<double> literal = fold(Function::Convert, type, value);
  return literal ? Content::of_literal(*literal) : Content{};
}

/// Where a comparison of floats is known to come out as `outcome`.
Expr compares(Function function, const Content& left, const Content& right, bool outcome) {
  const auto cases = [](const Content& content) {
    std::vector<std::pair<Number, Expr>> list = {{Number{}, !content.is_literal()}};
    for (const auto& [value, when] : content.literals) list.emplace_back(Number{value}, when);
    return list;
  };
  Exprs found;
  for (const auto& [x, x_when] : cases(left)) {
    for (const auto& [y, y_when] : cases(right)) {
      if (compare(function, x, y) == outcome) found.push_back(x_when && y_when);
    }
  }
  return any_of(found);
}

}  // namespace

Content content_of(const Scope& scope, const std::vector<TagCase>& cases, DType type) {
  std::optional<Content> result;
  for (const TagCase& tag : cases) {
    Content content;
    if (tag.kind == TagCase::Kind::Garbage) content = Content::of_garbage();
    if (tag.kind == TagCase::Kind::Constant) {
      const auto literal = fold(Function::Convert, type, tag.constant);
      content = Content::of_literal(literal.value_or(tag.constant));
    }
    for (const Field& field : tag.fields) content.fields[field.id] = {1, 0, field.value};
    result = result ? choose(scope, !!tag.condition, content, *result) : content;
  }
  return result.value_or(Content{});
}

Content Contents::of(Node node) {
  return memo_.get(node, [&] { return describe(node); });
}

Content Contents::input(int tensor, const Exprs& index) const {
  const Contract& contract = graph_.kernel().contract;
  const TensorParameter& parameter = contract.tensors.at(tensor);
  if (parameter.access == pavo::Access::Out) return Content::of_garbage();
  for (const TensorTag& tag : contract.tags) {
    if (tag.tensor != tensor) continue;
    return substitute(content_of(anywhere_, tag.cases, parameter.dtype),
                      assign(tag.indices, index));
  }
  return {};
}

Expr Contents::truth(OpId user, ValueId condition) {
  const tile::Kernel& kernel = graph_.kernel();
  const tile::Value& value = kernel.value(condition);
  const Expr opaque = !!session_.symbols().operand(user, condition, coordinates(value.shape));
  if (!graph_.is_data(condition)) return opaque;
  // Floats are compared with infinities to find rows that are masked throughout.
  const tile::Op& op = kernel.op(value.definer);
  if (const auto* rearrange = op.as<tile::Rearrange>()) {
    return substitute(truth(user, rearrange->operand), rearranged(value.definer));
  }
  const auto* map = op.as<tile::Map>();
  if (map == nullptr) return opaque;
  const tile::Values& x = map->operands;
  if (map->function == Function::Not) return !truth(user, x[0]);
  if (map->function == Function::And) return truth(user, x[0]) && truth(user, x[1]);
  if (map->function == Function::Or) return truth(user, x[0]) || truth(user, x[1]);
  if (!is_comparison(map->function) || !is_float(kernel.value(x[0]).dtype)) return opaque;
  const Content left = of(x[0]);
  const Content right = of(x[1]);
  return compares(map->function, left, right, true) ||
         (!compares(map->function, left, right, false) && opaque);
}

const FieldSet& Contents::consumed(OpId op) {
  if (const auto found = consumed_.find(op); found != consumed_.end()) return found->second;
  FieldSet fields;
  if (graph_.product(op) != nullptr) {
    const Content product = term(op);
    fields = varying(op, product, factors(op).k);
    for (const Accumulation& chain : graph_.accumulations(op)) {
      add_varying(op, chain.loop, product, fields);
    }
  } else if (!graph_.is_reduction(op)) {
    fields = consumed_by_map(op, *graph_.kernel().op(op).as<tile::Map>());
  } else {
    const Reduction& axis = reduction(op);
    fields = varying(op, substitute(of(axis.operand), axis.element), axis.k);
  }
  // Describing the operands may have solved a loop, and come here on the way. That answer stands.
  return consumed_.emplace(op, std::move(fields)).first->second;
}

FieldSet Contents::consumed_by_map(OpId op, const tile::Map& map) {
  FieldSet fields;
  for (const Accumulation& chain : graph_.accumulations(op)) {
    for (const ValueId addend : chain.addends) add_varying(op, chain.loop, of(addend), fields);
  }
  const std::vector<OpId> loops = enclosing_loops(graph_.kernel(), op);
  for (const int side : {0, 1}) {
    if (!is_partial_result(op, map.operands[side])) continue;
    const Content partial = of(map.operands[side]);
    const Content other = of(map.operands[1 - side]);
    const Scope usable = scope(op).given(!partial.garbage && !other.garbage);
    for (const auto& [id, state] : partial.fields) {
      if (!may_consume(id, partial) || !may_consume(id, other)) continue;
      if (!usable.never(disagree(state, field_of(other.fields, id)))) fields.insert(id);
    }
    if (graph_.read(map.operands[side]) == nullptr) continue;
    // The loops that build the sum are those whose trips all meet at one address.
    const Expr address = Expr::apply("", graph_.read(map.operands[side])->index);
    for (const OpId around : loops) {
      if (!contains(address, loop(around).trip)) add_varying(op, around, other, fields);
    }
  }
  return fields;
}

bool Contents::is_partial_result(OpId op, ValueId operand) {
  const tile::Kernel& kernel = graph_.kernel();
  if (kernel.definer(operand).as<tile::Shuffle>() != nullptr) return true;
  if (graph_.read(operand) == nullptr) return false;
  const std::vector<Writer>& list = writers(operand).list;
  return std::any_of(list.begin(), list.end(), [&](const Writer& writer) {
    return writer.write->value == kernel.op(op).results[0];
  });
}

bool Contents::accumulates(OpId op) {
  const auto* map = graph_.kernel().op(op).as<tile::Map>();
  if (map == nullptr || !merging_function(graph_.kernel().op(op))) return false;
  return !graph_.accumulations(op).empty() || is_partial_result(op, map->operands[0]) ||
         is_partial_result(op, map->operands[1]);
}

FieldSet Contents::varying(OpId op, const Content& content, const Binder& binder) const {
  FieldSet fields = varying_fields(scope(op), content, binder);
  std::erase_if(fields, [&](FieldId id) { return !may_consume(id, content); });
  return fields;
}

bool Contents::may_consume(FieldId id, const Content& content) const {
  // The simulator takes the prover's word on what is consumed, so a field must not be lost, and a
  // right kernel refuted, only because the prover has lost track of its value.
  return !has_unknown(field_of(content.fields, id).value) ||
         !promised_fields(graph_.kernel().contract).only_fixed.contains(id);
}

void Contents::add_varying(OpId op, OpId loop_op, const Content& content, FieldSet& fields) {
  Content rest = content;
  rest.drop(fields);
  const Loop& around = loop(loop_op);
  fields.merge(varying(op, rest, {around.trip, 0, around.trips}));
}

const Writers& Contents::writers(Node read) {
  if (!writers_.contains(read)) {
    writers_.emplace(read, find_writers(anywhere_, graph_, *graph_.read(read)));
  }
  return writers_.at(read);
}

const Loop& Contents::loop(OpId op) { return loops_.try_emplace(op, scope(op), op).first->second; }

Exprs Contents::moment(OpId op) const {
  const Symbols& symbols = session_.symbols();
  Exprs all = symbols.moment(op);
  all.push_back(symbols.thread(tile::role_of(graph_.kernel(), op)));
  return all;
}

Exprs Contents::parameters(const Carried& carried) const {
  Exprs all = moment(carried.loop);
  all.push_back(session_.symbols().trip(carried.loop));
  for (const Expr& coordinate : coordinates(graph_.shape_of(carried.argument))) {
    all.push_back(coordinate);
  }
  return all;
}

const Factors& Contents::factors(OpId op) {
  if (!factors_.contains(op)) {
    const Product& product = *graph_.product(op);
    const tile::Shape& left = graph_.shape_of(product.left);
    const Binder k = scope(op).fresh_binder(left.at(1));
    const Exprs right = coordinates(graph_.shape_of(product.right));
    factors_[op] = {k, assign({coordinates(left)[1]}, {k.variable}),
                    assign({right[0]}, {k.variable})};
  }
  return factors_.at(op);
}

Content Contents::term(OpId op) {
  const Product& product = *graph_.product(op);
  const Factors& at = factors(op);
  return combine(scope(op), Function::Mul, DType::F32, substitute(of(product.left), at.left),
                 substitute(of(product.right), at.right));
}

const Reduction& Contents::reduction(OpId id) {
  if (reductions_.contains(id)) return reductions_.at(id);
  const tile::Op& op = graph_.kernel().op(id);
  if (const Pair* pair = graph_.pair(id)) {
    const Binder side = scope(id).fresh_binder(2);
    return reductions_[id] = {
               op.as<tile::Map>()->function, pair->read, side, {{pair->side, side.variable}}};
  }
  if (const tile::Shuffle* shuffle = butterfly(graph_.kernel(), op)) {
    const Binder bit = scope(id).fresh_binder(2);
    const Expr thread = session_.symbols().thread(tile::role_of(graph_.kernel(), id));
    const int64_t place = shuffle->mask;
    const Expr partner = thread / (2 * place) * (2 * place) + bit.variable * place + thread % place;
    return reductions_[id] = {
               op.as<tile::Map>()->function, shuffle->operand, bit, {{thread, partner}}};
  }
  const auto* scan = op.as<tile::Scan>();
  const tile::Reduce reduce = scan != nullptr
                                  ? tile::Reduce{scan->function, scan->operand, scan->axis}
                                  : *op.as<tile::Reduce>();
  const tile::Shape& shape = graph_.shape_of(reduce.operand);
  Binder k = scope(id).fresh_binder(shape.at(reduce.axis));
  Exprs element = coordinates(graph_.shape_of(op.results[0]));
  if (scan != nullptr) {
    k.stop = element[reduce.axis] + 1;
    element[reduce.axis] = k.variable;
  } else {
    element.insert(element.begin() + reduce.axis, k.variable);
  }
  return reductions_[id] = {reduce.function, reduce.operand, k,
                            assign(coordinates(shape), element)};
}

Assignment Contents::rearranged(OpId id) const {
  const tile::Op& op = graph_.kernel().op(id);
  if (const auto* shuffle = op.as<tile::Shuffle>()) {
    const Expr thread = session_.symbols().thread(tile::role_of(graph_.kernel(), id));
    return {{thread, thread / 32 * 32 + bit_xor(thread % 32, shuffle->mask)}};
  }
  const auto& rearrange = *op.as<tile::Rearrange>();
  Assignment moved =
      assign(coordinates(graph_.shape_of(rearrange.operand)),
             tile::operand_coordinates(rearrange, coordinates(graph_.shape_of(op.results[0]))));
  std::erase_if(moved, [](const auto& entry) { return entry.first == entry.second; });
  return moved;
}

Content Contents::describe(Node node) {
  const tile::Kernel& kernel = graph_.kernel();
  if (node < static_cast<Node>(kernel.values.size())) {
    const tile::Value& value = kernel.value(node);
    // Inside a role, threads are numbered afresh.
    if (value.per_thread && tile::role_of(kernel, value.definer) == absent &&
        !tile::roles(kernel).empty()) {
      if (!graph_.is_data(node)) return {};
      throw Unsupported{graph_.op_of(node).span,
                        "data that differs by thread is made outside the roles; move it inside"};
    }
  }
  if (const Access* read = graph_.read(node)) return describe_read(node, *read);
  const Carried* carried = graph_.carried(node);
  if (carried == nullptr) return describe_value(node);
  if (!graph_.is_data(carried->argument)) return {};
  if (node == carried->closed_form) return describe_carried(*carried);
  const Loop& around = loop(carried->loop);
  const bool inside = node == carried->argument;
  Content content =
      substitute(of(carried->closed_form), around.after(inside ? around.trip : around.trips));
  for (auto& [id, state] : content.fields) {
    if (inside) state.value = around.inside().prune(state.value);
  }
  return content;
}

Content Contents::describe_value(ValueId value) {
  const OpId id = graph_.kernel().value(value).definer;
  const tile::Op& op = graph_.kernel().op(id);
  if (const auto* argument = op.as<tile::ScalarArgument>()) {
    const ScalarParameter& scalar = graph_.kernel().contract.scalars[argument->index];
    return {.positive = is_float(scalar.dtype) && session_.impossible(scalar.variable() <= 0)};
  }
  if (const auto* constant = op.as<tile::Constant>()) {
    return of_constant(*constant, graph_.kernel().value(value).dtype);
  }
  if (graph_.is_reduction(id)) return describe_reduction(id);
  if (const auto* map = op.as<tile::Map>()) return describe_map(id, *map);
  if (op.as<tile::Rearrange>() != nullptr || op.as<tile::Shuffle>() != nullptr) {
    return substitute(of(tile::operands(op).at(0)), rearranged(id));
  }

  if (graph_.product(id) != nullptr) return describe_product(id);
  if (const auto* branch = op.as<tile::If>()) {
    const auto at = std::find(op.results.begin(), op.results.end(), value) - op.results.begin();
    return choose(scope(id), truth(id, branch->condition), of(op.regions[0].yields.at(at)),
                  of(op.regions[1].yields.at(at)));
  }
  if (op.as<tile::Search>() != nullptr) return {};
  // What is left should be a dim, a scalar, a coordinate or the variable of a loop, grid or role.
  if (op.regions.empty() && !tile::operands(op).empty()) {
    throw Unsupported{op.span, "data is not followed through this operation"};
  }
  return {};
}

Content Contents::describe_map(OpId id, const tile::Map& map) {
  const tile::Values& x = map.operands;
  const DType type = graph_.kernel().value(graph_.kernel().op(id).results[0]).dtype;
  if (map.function == Function::Select) {
    return choose(scope(id), truth(id, x[0]), of(x[1]), of(x[2]));
  }
  if (map.function == Function::Convert) return describe_convert(id, x[0]);
  if (x.size() == 1) return transform(map.function, type, of(x[0]));
  if (!accumulates(id)) {
    Content result = combine(scope(id), map.function, type, of(x[0]), of(x[1]));
    if (map.function == Function::Div) {
      result.garbage = result.garbage || scope(id).settle(is_zero_count(id, x[1]));
    }
    return result;
  }
  Content left = without_finite_literals(of(x[0]));
  Content right = without_finite_literals(of(x[1]));
  left.drop(consumed(id));
  right.drop(consumed(id));
  return combine(scope(id), map.function, type, left, right);
}

Expr Contents::is_zero_count(OpId user, ValueId divisor) const {
  const tile::Value& value = graph_.kernel().value(divisor);
  if (is_integer(value.dtype)) {
    return equal(session_.symbols().operand(user, divisor, coordinates(value.shape)), 0);
  }
  const tile::Op& op = graph_.kernel().op(value.definer);
  if (const auto* rearrange = op.as<tile::Rearrange>()) {
    return substitute(is_zero_count(user, rearrange->operand), rearranged(value.definer));
  }
  const auto* map = op.as<tile::Map>();
  const bool converts = map != nullptr && map->function == Function::Convert;
  return converts ? is_zero_count(user, map->operands[0]) : 0;
}

Content Contents::describe_convert(OpId id, ValueId operand) {
  const tile::Kernel& kernel = graph_.kernel();
  const tile::Value& from = kernel.value(operand);
  const DType type = kernel.value(kernel.op(id).results[0]).dtype;
  Content result = transform(Function::Convert, type, of(operand));
  if (from.dtype == DType::Bool && type != DType::Bool) {
    // A mask that is multiplied in drops terms as surely as `where` does.
    const Expr untagged = !result.has_fields();
    const Expr set = truth(id, operand);
    result.add_literal(1, untagged && set);
    result.add_literal(0, untagged && !set);
  } else if (is_integer(from.dtype) && is_float(type) && !graph_.is_data(operand)) {
    const Expr number = session_.symbols().operand(id, operand, coordinates(from.shape));
    result.positive = number.range().low > 0;
  }
  return result;
}

Content Contents::describe_reduction(OpId id) {
  const Reduction& axis = reduction(id);
  Content term = substitute(of(axis.operand), axis.element);
  term.drop(consumed(id));
  return reduce(scope(id), axis.function, term, axis.k);
}

Content Contents::describe_product(OpId id) {
  Content one = term(id);
  one.drop(consumed(id));
  Content sum = reduce(scope(id), Function::Add, one, factors(id).k);
  const Node accumulator = graph_.product(id)->accumulator;
  if (accumulator == absent) return sum;
  Content before = without_finite_literals(of(accumulator));
  before.drop(consumed(id));
  return combine(scope(id), Function::Add, DType::F32, before, sum);
}

Content Contents::describe_carried(const Carried& carried) {
  const auto field_count = static_cast<int>(graph_.kernel().contract.fields.size());
  const Content initial = of(carried.initial);
  const Content placeholder =
      placeholder_content(text("{}", carried.argument), parameters(carried), field_count);
  const Content step =
      memo_.assuming(carried.argument, placeholder, [&] { return of(carried.yield); });
  return solve_recurrence(loop(carried.loop), placeholder, initial, step);
}

}  // namespace pavo::prover::data

#include "sim/check/shadows.h"

#include <algorithm>
#include <cmath>

#include "sim/arithmetic.h"

namespace pavo::sim {
namespace {

using Kind = Node::Kind;

/// A run that needs more gives up, rather than take all the machine's memory.
constexpr size_t most_nodes = size_t{1} << 24;

Function function_of(Over over) {
  return over == Over::Sum ? Function::Add : over == Over::Max ? Function::Max : Function::Min;
}

}  // namespace

Shadows::Shadows(const Run& run) : tags(run.kernel.contract.fields), span_masks_{0} {
  if (run.kernel.contract.fields.size() > most_fields) throw GaveUp();
  const tile::ConsumedFields none;
  const tile::ConsumedFields* consumed = run.options.consumed;
  consumption_ = find_consumption(run.kernel, consumed != nullptr ? *consumed : none);
  consumption_.insert(consumption_.begin(), Consumption{});  // For an absent operation.
  nodes_ = {{.kind = Kind::Unassigned},
            {.kind = Kind::Constant},
            {.kind = Kind::Derived, .a = zero, .b = zero},
            {.kind = Kind::Derived, .positive = true, .a = zero, .b = zero}};
}

Shadow Shadows::add(const Node& node) {
  if (nodes_.size() == most_nodes) throw GaveUp();
  nodes_.push_back(node);
  return static_cast<Shadow>(nodes_.size() - 1);
}

uint16_t Shadows::intern_spans(FieldMask fields) {
  for (size_t i = 0; i < span_masks_.size(); ++i) {
    if (span_masks_[i] == fields) return static_cast<uint16_t>(i);
  }
  if (span_masks_.size() > UINT16_MAX) throw GaveUp();
  span_masks_.push_back(fields);
  return static_cast<uint16_t>(span_masks_.size() - 1);
}

bool Shadows::is_infinite(Shadow shadow) const {
  return nodes_[shadow].is_constant() && std::isinf(nodes_[shadow].constant());
}

bool Shadows::is_identity(Shadow shadow, Over over) const {
  if (over == Over::Sum) return shadow == zero;
  return is_infinite(shadow) && nodes_[shadow].positive == (over == Over::Min);
}

Shadow Shadows::constant(float value) {
  if (value == 0) return zero;
  if (std::isnan(value)) return not_a_number(zero, zero, absent);
  const auto bits = std::bit_cast<uint32_t>(value);
  Shadow& shadow = constants_[bits];
  if (shadow == unassigned)
    shadow = add({.kind = Kind::Constant, .positive = value > 0, .a = bits});
  return shadow;
}

Shadows::Source Shadows::source(const Node& node) {
  return {static_cast<int>(node.c >> 16), static_cast<int64_t>(uint64_t{node.a} << 32 | node.b),
          static_cast<int16_t>(node.c)};
}

Shadow Shadows::element(Kind kind, TagId tag, OpId op, const Source& source) {
  return add({.kind = kind,
              .tag = tag,
              .op = op,
              .a = static_cast<uint32_t>(source.offset >> 32),
              .b = static_cast<uint32_t>(source.offset),
              .c = static_cast<uint32_t>(source.tensor << 16 | (source.allocation & 0xFFFF))});
}

Shadow Shadows::unwritten(OpId op, int64_t address, Staleness staleness) {
  return add({.kind = Kind::Unwritten,
              .op = op,
              .a = static_cast<uint32_t>(address),
              .b = static_cast<uint32_t>(staleness)});
}

Shadow Shadows::not_a_number(Shadow a, Shadow b, OpId op) {
  return add({.kind = Kind::NotANumber, .op = op, .a = a, .b = b});
}

Shadow Shadows::fold(float value, Shadow a, Shadow b, OpId op) {
  return std::isnan(value) ? not_a_number(a, b, op) : constant(value);
}

Shadow Shadows::derive(Shadow a, Shadow b, OpId op, bool positive) {
  const Node x = nodes_[a];
  const Node y = nodes_[b];
  const TagId tag = tags.without(tags.unite(x.tag, y.tag), consumption(op).consumed);
  const bool has_sums = x.has_sums || y.has_sums;
  if (tag == no_fields && !has_sums) return positive ? positive_scalar : scalar;
  return add(Node{Kind::Derived, Over::Sum, has_sums, positive, 0, tag, op, a, b});
}

Shadow Shadows::scale(Shadow sum, Shadow factor, OpId op) {
  const Node x = nodes_[sum];
  const Node y = nodes_[factor];
  const TagId tag = tags.without(tags.unite(x.tag, y.tag), consumption(op).consumed);
  return add(
      Node{Kind::Scale, x.over, true, x.positive && y.positive, x.spans, tag, op, sum, factor});
}

Shadow Shadows::merge(Over over, Shadow a, Shadow b, OpId op) {
  const Node x = nodes_[a];
  const Node y = nodes_[b];
  if (x.is_garbage()) return a;
  if (y.is_garbage()) return b;
  const Consumption& rule = consumption(op);
  if (is_infinite(a) && is_infinite(b)) {
    return fold(compute(function_of(over), x.constant(), y.constant()), a, b, op);
  }
  for (const auto& [one, other] : {std::pair{a, b}, std::pair{b, a}}) {
    if (!is_identity(one, over)) {
      if (is_infinite(one)) return one;
      continue;
    }
    // A lone term still has to lose the consumed fields and become a sum over them.
    const Node& kept = nodes_[other];
    if (!rule.accumulates || is_identity(other, over)) return other;
    if (kept.is_open(over) && kept.op == op) return other;
  }
  if (x.is_constant() && y.is_constant() && !rule.accumulates) {
    return fold(compute(function_of(over), x.constant(), y.constant()), a, b, op);
  }
  const TagId united = tags.unite(x.tag, y.tag);
  FieldMask spans = rule.consumed | (tags.mixed(united) & ~tags.mixed(x.tag) & ~tags.mixed(y.tag));
  if (x.is_open(over)) spans |= spanned(x);
  if (y.is_open(over)) spans |= spanned(y);
  const bool positive = over == Over::Max ? x.positive || y.positive : x.positive && y.positive;
  return add(Node{Kind::Merge, over, true, positive, intern_spans(spans),
                  tags.without(united, rule.consumed), op, a, b});
}

Shadow Shadows::multiply(Shadow a, Shadow b, OpId op) {
  const Node x = nodes_[a];
  const Node y = nodes_[b];
  if (x.is_garbage()) return a;
  if (y.is_garbage()) return b;
  if (x.is_constant() && y.is_constant()) return fold(x.constant() * y.constant(), a, b, op);
  if (a == zero || b == zero) return zero;
  if (is_infinite(a)) return y.positive ? a : not_a_number(a, b, op);
  if (is_infinite(b)) return x.positive ? b : not_a_number(a, b, op);
  // The operand that is most plainly a sum keeps its terms.
  const auto rank = [](const Node& node) {
    if (!node.is_open()) return 0;
    return (node.spans != 0 ? 2 : 1) + (node.over == Over::Sum ? 2 : 0);
  };
  if (rank(x) == rank(y) || consumption(op).nonlinear)
    return derive(a, b, op, x.positive && y.positive);
  return rank(x) > rank(y) ? scale(a, b, op) : scale(b, a, op);
}

Shadow Shadows::divide(Shadow a, Shadow b, OpId op) {
  const Node x = nodes_[a];
  const Node y = nodes_[b];
  if (x.is_constant() && y.is_constant()) return fold(x.constant() / y.constant(), a, b, op);
  if (b == zero) return not_a_number(a, b, op);
  if (a == zero || is_infinite(b)) return zero;
  if (is_infinite(a)) return y.positive ? a : not_a_number(a, b, op);
  return x.is_open() ? scale(a, b, op) : derive(a, b, op, x.positive && y.positive);
}

Shadow Shadows::unary(Function function, Shadow a, OpId op) {
  using enum Function;
  const Node x = nodes_[a];
  if (x.is_constant()) return fold(compute(function, x.constant(), 0), a, a, op);
  if (function == Neg && x.is_open(Over::Sum)) return x.positive ? scale(a, scalar, op) : a;
  const bool keeps_sign = function == Sqrt || function == Rsqrt || function == Abs;
  const bool positive = function == Exp || function == Exp2 || (keeps_sign && x.positive);
  return !x.is_open() && positive == x.positive ? a : derive(a, zero, op, positive);
}

Shadow Shadows::apply(Function function, Shadow a, Shadow b, DType operand_type, OpId op) {
  using enum Function;
  if (nodes_[a].is_garbage()) return a;
  if (nodes_[b].is_garbage()) return b;
  switch (function) {
    case Add: return merge(Over::Sum, a, b, op);
    case Sub: {
      const auto spans = [&](Shadow x) {
        return nodes_[x].is_open(Over::Sum) ? spanned(nodes_[x]) : 0;
      };
      const FieldMask shared = spans(b) & tags.present(nodes_[a].tag) & consumption(op).centres;
      if (shared != 0 && spans(a) == 0) return derive(a, b, op, false);
      return merge(Over::Sum, a, unary(Neg, b, op), op);
    }
    case Max: return merge(Over::Max, a, b, op);
    case Min: return merge(Over::Min, a, b, op);
    case Mul: return multiply(a, b, op);
    case Div: return divide(a, b, op);
    case Neg: return unary(function, a, op);
    default: break;
  }
  if (is_float(operand_type) && arity(function) == 1) return unary(function, a, op);
  // A finite value compares with an infinity in the same way whatever it is.
  if (is_infinite(a) || is_infinite(b)) return scalar;
  return derive(a, b, op, false);
}

uint32_t Shadows::keep_line(std::span<const Shadow> elements) {
  if (lines_.size() > 4 * most_nodes) throw GaveUp();
  const auto line = static_cast<uint32_t>(lines_.size());
  lines_.push_back(static_cast<Shadow>(elements.size()));
  lines_.insert(lines_.end(), elements.begin(), elements.end());
  return line;
}

Shadow Shadows::products(Shadow accumulator, uint32_t left, uint32_t right, TagId tag, OpId op) {
  const Node x = nodes_[accumulator];
  const FieldMask consumed = consumption(op).consumed;
  const TagId united = tags.unite(tags.without(x.tag, consumed), tag);
  const FieldMask spans = consumed | tags.mixed(united) | (x.is_open(Over::Sum) ? spanned(x) : 0);
  return add(Node{Kind::Products, Over::Sum, true, false, intern_spans(spans), united, op,
                  accumulator, left, right});
}

Shadow Shadows::moved(Shadow shadow, OpId op, int64_t address, bool stored) {
  const Node node = nodes_[shadow];
  if (node.is_constant() || shadow <= positive_scalar) return shadow;
  hops_.push_back({add(node), shadow, op, static_cast<uint32_t>(address), stored});
  return hops_.back().shadow;
}

const Shadows::Hop* Shadows::hop(Shadow shadow) const {
  const auto found = std::partition_point(hops_.begin(), hops_.end(),
                                          [&](const Hop& hop) { return hop.shadow < shadow; });
  return found != hops_.end() && found->shadow == shadow ? &*found : nullptr;
}

}  // namespace pavo::sim

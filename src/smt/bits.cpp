// Lemmas about And, Or and Xor on integers.
#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"
#include "smt/lemmas.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;

constexpr int most_bits = 16;

Exprs bit_operations(const Expr& condition) {
  Exprs found;
  for (const Kind kind : {Kind::BitAnd, Kind::BitOr, Kind::BitXor}) {
    for (const Expr& node : collect(condition, kind)) found.push_back(node);
  }
  return found;
}

Expr lemmas_of_one(const Expr& node) {
  const Expr& a = node.operands()[0];
  const Expr& b = node.operands()[1];
  const Expr natural = a >= 0 && b >= 0;
  switch (node.kind()) {
    case Kind::BitAnd:
      return implies(a >= 0, between(0, node, a + 1)) && implies(b >= 0, between(0, node, b + 1));
    case Kind::BitOr: return implies(natural, node >= a && node >= b && node <= a + b);
    default: return implies(natural, node >= a - b && node >= b - a && node <= a + b);
  }
}

/// Any two of a, b and a ^ b determine the third, so two such triples that share two values share
/// all three. This alone shows most swizzles to be permutations.
Expr xor_cancels(const Expr& first, const Expr& second) {
  const Exprs x = {first.operands()[0], first.operands()[1], first};
  const Exprs y = {second.operands()[0], second.operands()[1], second};
  std::array<int, 3> order = {0, 1, 2};
  Exprs lemmas;
  do {
    const Exprs same = {equal(x[0], y[order[0]]), equal(x[1], y[order[1]]),
                        equal(x[2], y[order[2]])};
    for (int i = 0; i < 3; ++i) {
      lemmas.push_back(implies(same[i] && same[(i + 1) % 3], same[(i + 2) % 3]));
    }
  } while (std::next_permutation(order.begin(), order.end()));
  return all_of(lemmas);
}

Expr congruence(const Expr& first, const Expr& second) {
  const Exprs& x = first.operands();
  const Exprs& y = second.operands();
  return implies(
      (equal(x[0], y[0]) && equal(x[1], y[1])) || (equal(x[0], y[1]) && equal(x[1], y[0])),
      equal(first, second));
}

/// The bits that a value needs, or more than `most_bits` if it may be negative.
int width_of(const Expr& value) {
  return value.range().low < 0 ? 64 : std::bit_width(static_cast<uint64_t>(value.range().high));
}

class Blaster {
 public:
  /// Above the narrower operand's bits, the wider one passes through or is dropped.
  void define(const Expr& node) {
    Expr narrow = node.operands()[0];
    Expr wide = node.operands()[1];
    if (width_of(narrow) > width_of(wide)) std::swap(narrow, wide);
    const int width = width_of(narrow);
    if (width > most_bits) return;
    const Expr low = wide % (int64_t{1} << width);
    const Exprs a = bits_of(narrow, width);
    const Exprs b = bits_of(low, width);
    Expr total = node.kind() == Kind::BitAnd ? 0 : wide - low;
    for (int i = 0; i < width; ++i) {
      const Expr bit = node.kind() == Kind::BitAnd  ? a[i] && b[i]
                       : node.kind() == Kind::BitOr ? a[i] || b[i]
                                                    : select(a[i], !b[i], b[i]);
      total = total + bit * (int64_t{1} << i);
    }
    definitions_.push_back(equal(node, total));
  }

  Expr definitions() const { return all_of(definitions_); }

 private:
  /// `value` must fit in `width` bits.
  Exprs bits_of(const Expr& value, int width) {
    auto [entry, is_new] = bits_.try_emplace(value);
    if (is_new) {
      Expr total = 0;
      for (int i = 0; i < width_of(value); ++i) {
        const Expr bit = value.is_constant()
                             ? Expr(value.value() >> i & 1)
                             : !!Expr::variable(text("%bit{}.{}", bits_.size(), i), {0, 1});
        entry->second.push_back(bit);
        total = total + bit * (int64_t{1} << i);
      }
      definitions_.push_back(equal(value, total));
    }
    Exprs bits = entry->second;
    bits.resize(width, 0);
    return bits;
  }

  ExprMap<Exprs> bits_;
  Exprs definitions_;
};

}  // namespace

bool has_bit_operations(const Expr& condition) { return !bit_operations(condition).empty(); }

Expr bit_lemmas(const Expr& condition) {
  const Exprs nodes = bit_operations(condition);
  Exprs lemmas;
  for (size_t i = 0; i < nodes.size(); ++i) {
    lemmas.push_back(lemmas_of_one(nodes[i]));
    for (size_t j = 0; j < i && nodes.size() <= most_paired; ++j) {
      if (nodes[i].kind() != nodes[j].kind()) continue;
      lemmas.push_back(nodes[i].kind() == Kind::BitXor ? xor_cancels(nodes[i], nodes[j])
                                                       : congruence(nodes[i], nodes[j]));
    }
  }
  return all_of(lemmas);
}

Expr exact_bits(const Expr& condition) {
  Blaster blaster;
  for (const Expr& node : bit_operations(condition)) blaster.define(node);
  return blaster.definitions();
}

}  // namespace pavo::smt

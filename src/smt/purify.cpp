// Replaces division by unknowns with multiplication, and powers of two with tables.
#include <algorithm>

#include "base/text.h"
#include "smt/lemmas.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;

struct Division {
  Expr dividend;
  Expr divisor;
  Expr quotient;
  Expr remainder;

  Expr definition() const {
    const Expr in_range =
        select(divisor > 0, between(0, remainder, divisor),
               select(divisor < 0, between(0, -remainder, -divisor), equal(quotient, 0)));
    return equal(dividend, quotient * divisor + remainder) && in_range;
  }
};

/// Where the condition says outright that `X % d == 0`, writes X as `n * d`, so that `X // d` is n.
Expr with_multiples_spelt_out(Expr condition) {
  const Exprs parts = condition.kind() == Kind::And ? condition.operands() : Exprs{};
  for (const Expr& part : parts) {
    if (part.kind() != Kind::IsZero || part.operands()[0].kind() != Kind::Mod) continue;
    const Expr& whole = part.operands()[0].operands()[0];
    const Expr& divisor = part.operands()[0].operands()[1];
    if (whole.kind() != Kind::Variable || whole.range().low < 0 || divisor.is_constant() ||
        divisor.range().low <= 0 || contains(divisor, whole)) {
      continue;
    }
    const Interval range{std::min<int64_t>(whole.range().low, 1), whole.range().high};
    const Expr multiple = divisor * Expr::variable(text("%times{}", part.hash()), range);
    condition = substitute(condition, {{whole, multiple}}) && equal(whole, multiple);
  }
  return condition;
}

/// A quotient or remainder with a positive factor of both operands taken out.
std::optional<Expr> cancelled(const Expr& node) {
  const Expr& dividend = node.operands()[0];
  const Expr& divisor = node.operands()[1];
  for (const Expr& factor : divisor.kind() == Kind::Product ? divisor.operands() : Exprs{}) {
    if (factor.range().low <= 0 || !(dividend % factor).is(0)) continue;
    const Expr a = dividend / factor;
    const Expr b = divisor / factor;
    return node.kind() == Kind::Div ? a / b : a % b * factor;
  }
  return std::nullopt;
}

class Purifier {
 public:
  Expr operator()(const Expr& condition) {
    Exprs parts = {replace_all(with_multiples_spelt_out(condition))};
    const std::vector<Division> written = divisions_;
    for (const Division& coarse : written) {
      for (const Division& fine : written) parts.push_back(nesting(coarse, fine));
    }
    for (size_t i = 0; i < divisions_.size(); ++i) {
      parts.push_back(divisions_[i].definition());
      for (size_t j = 0; j < i && divisions_.size() <= most_paired; ++j) {
        parts.push_back(congruence(divisions_[i], divisions_[j]));
      }
    }
    return all_of(parts);
  }

 private:
  static Expr congruence(const Division& a, const Division& b) {
    const Expr same_parts = equal(a.quotient, b.quotient) && equal(a.remainder, b.remainder);
    const Expr same_whole = equal(a.dividend, b.dividend);
    return implies(equal(a.divisor, b.divisor), select(same_whole, same_parts, !same_parts));
  }

  /// `x // (B * C)` is `x // C // B`.
  Expr nesting(const Division& coarse, const Division& fine) {
    if (coarse.divisor == fine.divisor || coarse.divisor.range().low <= 0) return 1;
    const Expr ratio = coarse.divisor / fine.divisor;
    if (fine.divisor.range().low <= 0 || ratio.is_constant() ||
        ratio * fine.divisor != coarse.divisor)
      return 1;
    Expr lemma = 1;
    if (fine.dividend == coarse.dividend) {
      const Division& upper = find(fine.quotient, ratio);
      lemma = equal(coarse.quotient, upper.quotient) &&
              equal(coarse.remainder, upper.remainder * fine.divisor + fine.remainder);
    } else if (fine.dividend == coarse.remainder) {
      const Expr lowest = find(coarse.dividend, fine.divisor).remainder;
      lemma = equal(fine.remainder, lowest) && fine.quotient < ratio;
    }
    return lemma;
  }

  static Expr power_table(const Expr& exponent) {
    const int64_t low = std::clamp<int64_t>(exponent.range().low, 0, 62);
    const int64_t high = std::clamp<int64_t>(exponent.range().high, 0, 62);
    Expr table = int64_t{1} << high;
    for (int64_t n = high - 1; n >= low; --n) table = select(exponent <= n, int64_t{1} << n, table);
    return table;
  }

  Expr replace_all(const Expr& expr) {
    return rewrite(expr, [&](const Expr& node) { return replace(node); });
  }

  Expr replace(const Expr& node) {
    if (node.kind() == Kind::Pow2) return power_table(node.operands()[0]);
    if (node.kind() != Kind::Div && node.kind() != Kind::Mod) return node;
    const Expr& divisor = node.operands()[1];
    if (divisor.is_constant() && divisor.value() > 0) return node;
    if (const std::optional<Expr> simpler = cancelled(node)) return replace_all(*simpler);
    const Division& division = find(node.operands()[0], divisor);
    return node.kind() == Kind::Div ? division.quotient : division.remainder;
  }

  const Division& find(const Expr& dividend, const Expr& divisor) {
    for (const Division& known : divisions_) {
      if (known.dividend == dividend && known.divisor == divisor) return known;
    }
    const size_t number = divisions_.size();
    divisions_.push_back({dividend, divisor,
                          Expr::variable(text("%quotient{}", number), (dividend / divisor).range()),
                          Expr::variable(text("%rest{}", number), (dividend % divisor).range())});
    return divisions_.back();
  }

  std::vector<Division> divisions_;
};

}  // namespace

Expr purify(const Expr& condition) { return Purifier()(condition); }

}  // namespace pavo::smt

// Lemmas that relate the digits of one number in different radices, such as
//
//   x // 64 % 16 == 2 * (x // 128 % 8) + x // 64 % 2
//
// Each digit is a difference of two quotients of the number, and each quotient gets a variable.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "smt/lemmas.h"

namespace pavo::smt {
namespace {

using Kind = Expr::Kind;

bool has_small_divisor(const Expr& node) {
  constexpr int64_t largest = 1 << 24;
  const Expr& divisor = node.operands()[1];
  return divisor.is_constant() && divisor.value() > 0 && divisor.value() <= largest;
}

class Quotients {
 public:
  Expr of(const Expr& number, int64_t divisor) {
    if (number.kind() == Kind::Div && has_small_divisor(number)) {
      return of(number.operands()[0], divisor * number.operands()[1].value());
    }
    if (divisor == 1) return number;
    auto known = std::ranges::find(numbers_, number, &Number::value);
    if (known == numbers_.end()) known = numbers_.insert(known, {number, {{1, number}}});
    const std::string name = text("%digits{}.{}", known - numbers_.begin(), divisor);
    return known->quotients.try_emplace(divisor, Expr::variable(name)).first->second;
  }

  /// Each quotient in terms of the nearest finer one.
  Expr definitions() const {
    Exprs all;
    for (const Number& number : numbers_) {
      for (const auto& [divisor, quotient] : number.quotients) {
        int64_t finer = 1;
        for (const auto& other : number.quotients) {
          if (other.first < divisor && divisor % other.first == 0) finer = other.first;
        }
        const int64_t ratio = divisor / finer;
        all.push_back(between(0, number.quotients.at(finer) - quotient * ratio, ratio));
      }
    }
    return all_of(all);
  }

  bool relates_any() const {
    return std::ranges::any_of(numbers_, [](const Number& x) { return x.quotients.size() > 3; });
  }

 private:
  struct Number {
    Expr value;
    std::map<int64_t, Expr> quotients;  ///< By divisor.
  };
  std::vector<Number> numbers_;
};

}  // namespace

Expr digit_lemmas(const Expr& condition) {
  Quotients quotients;
  Exprs lemmas;
  for (const Kind kind : {Kind::Div, Kind::Mod}) {
    for (const Expr& node : collect(condition, kind)) {
      if (!has_small_divisor(node)) continue;
      const Expr& number = node.operands()[0];
      const int64_t divisor = node.operands()[1].value();
      const Expr above = quotients.of(number, divisor);
      lemmas.push_back(
          equal(node, kind == Kind::Div ? above : quotients.of(number, 1) - above * divisor));
    }
  }
  return quotients.relates_any() ? all_of(lemmas) && quotients.definitions() : 1;
}

}  // namespace pavo::smt

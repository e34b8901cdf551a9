// Expressions over mathematical integers, simplified as they are built.
//
// One type serves tensor shapes, contracts, proofs and addresses. Division and remainder are
// Python's, and total: x // 0 is 0 and x % 0 is x. A condition is an expression that is 0 or 1.
//
// Sums are polynomials with sorted terms, and every node knows its range, so with t in [0, 127]:
//
//   (4 * t + 3) / 4      is t
//   (64 * i + t) % 64    is t % 64
//   4 * t + 3 < 4 * n    is the same expression as 4 * t < 4 * n
//
// `==` asks whether two expressions are the same tree; `equal(a, b)` builds the condition.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace pavo {

/// A closed interval. The extreme 64-bit values stand for "unbounded".
struct Interval {
  static constexpr int64_t infinity = std::numeric_limits<int64_t>::max();
  int64_t low = -infinity;
  int64_t high = infinity;

  bool bounded() const { return low > -infinity && high < infinity; }
  bool within(int64_t least, int64_t most) const { return low >= least && high <= most; }
  bool operator==(const Interval&) const = default;
};

/// A constant or a coefficient left 64 bits.
struct ExprOverflow : std::overflow_error {
  ExprOverflow() : std::overflow_error("an integer does not fit in 64 bits") {}
};

class Expr {
 public:
  enum class Kind : uint8_t {
    Constant,
    Variable,
    Apply,    ///< name(operands...): an element of an integer tensor, or any unknown function.
    Sum,      ///< value() plus each operand times its coefficient. No operand is a sum.
    Product,  ///< Of two or more operands, none a constant. Only very long sums stay unexpanded.
    Div,
    Mod,
    Min,
    Max,
    Select,  ///< Condition, then, else.
    BitAnd,
    BitOr,
    BitXor,
    Pow2,         ///< 2 to the operand, which is clamped to [0, 62].
    NonNegative,  ///< operand >= 0.
    IsZero,
    Not,
    And,  ///< Of two or more conditions.
    Or,
  };

  Expr() : Expr(int64_t{0}) {}
  Expr(int64_t value);
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Expr(Integer value) : Expr(static_cast<int64_t>(value)) {}
  Expr(bool) = delete;  // Almost always `a == b` written for `equal(a, b)`.

  static Expr truth(bool value) { return {value ? 1 : 0}; }
  /// Two variables are the same if their names are, so a name must always come with one range.
  /// The range is an assumption: the simplifier and the solver both rely on it.
  static Expr variable(std::string name, Interval range = {});
  static Expr apply(std::string name, std::vector<Expr> arguments, Interval range = {});

  Kind kind() const { return node_->kind; }
  /// Of a constant; of a sum, its constant term.
  int64_t value() const { return node_->value; }
  const std::string& name() const { return node_->name; }
  const std::vector<Expr>& operands() const { return node_->operands; }
  const std::vector<int64_t>& coefficients() const { return node_->coefficients; }
  Interval range() const { return node_->range; }
  /// The same in every process.
  uint64_t hash() const { return node_->hash; }

  bool is_constant() const { return kind() == Kind::Constant; }
  bool is(int64_t constant) const { return is_constant() && value() == constant; }
  bool is_true() const { return is(1); }
  bool is_false() const { return is(0); }
  /// Whether the kind is one of the conditions, NonNegative to Or.
  bool is_condition() const { return kind() >= Kind::NonNegative; }

  /// This kind of node over other operands, simplified.
  Expr with_operands(std::vector<Expr> operands) const;

  bool operator==(const Expr& other) const;

 private:
  friend struct ExprFactory;
  struct Node {
    Kind kind = Kind::Constant;
    int64_t value = 0;
    std::string name;
    std::vector<Expr> operands;
    std::vector<int64_t> coefficients;
    Interval range;
    uint64_t hash = 0;
  };
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  std::shared_ptr<const Node> node_;
};

struct ExprHash {
  size_t operator()(const Expr& expr) const { return expr.hash(); }
};
template <typename Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash>;
using Exprs = std::vector<Expr>;

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
/// a / b rounded up, for positive b.
Expr ceil_div(const Expr& a, const Expr& b);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
Expr bit_and(const Expr& a, const Expr& b);
Expr bit_or(const Expr& a, const Expr& b);
Expr bit_xor(const Expr& a, const Expr& b);
Expr pow2(const Expr& exponent);

Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
/// low <= x < high.
Expr between(const Expr& low, const Expr& x, const Expr& high);

// The logical operators read any integer as "is not 0".
Expr operator!(const Expr& a);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr all_of(const Exprs& conditions);
Expr any_of(const Exprs& conditions);
Expr implies(const Expr& premise, const Expr& conclusion);

/// A number known to divide `expr`; 0 if `expr` is 0.
int64_t known_divisor(const Expr& expr);

/// An expression as `positive - negative`, two sums without negative coefficients.
struct Sides {
  Expr positive;
  Expr negative;
};
Sides sides_of(const Expr& expr);

/// Replaces subexpressions, usually variables, all at once.
Expr substitute(const Expr& expr, const ExprMap<Expr>& replacements);
/// Rebuilds `expr` from the leaves up, passing each distinct rebuilt node through `change`.
Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& change);
/// The distinct subexpressions of one kind, operands before their users.
Exprs collect(const Expr& expr, Expr::Kind kind);
bool contains(const Expr& expr, const Expr& part);

/// Supplies a variable's value, or an application's given the values of its arguments.
using Lookup = std::function<int64_t(const Expr& leaf, const std::vector<int64_t>& arguments)>;
/// Select, And and Or evaluate only what they need. Throws ExprOverflow.
int64_t evaluate(const Expr& expr, const Lookup& lookup);

int64_t floor_div(int64_t a, int64_t b);
int64_t floor_mod(int64_t a, int64_t b);
inline int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }

/// In Python's syntax.
std::string to_string(const Expr& expr);

}  // namespace pavo

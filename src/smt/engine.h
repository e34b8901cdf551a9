// Z3, asked about one purified condition at a time.
#pragma once

#include <memory>

#include "smt/solver.h"

namespace pavo::smt {

enum class Theory : uint8_t {
  Linear,      ///< Each product and bit operation is an unknown in its range.
  Nonlinear,   ///< Products are exact.
  BitVectors,  ///< Everything is exact. The answer is Unknown unless every value is bounded.
};

class Engine {
 public:
  Engine();
  ~Engine();

  /// Its models are of the abstraction, and may not satisfy the condition.
  Outcome check(const Expr& condition, Theory theory);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pavo::smt

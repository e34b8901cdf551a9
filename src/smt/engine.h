// Z3, asked about one purified condition at a time.
#pragma once

#include <memory>

#include "smt/solver.h"

namespace pavo::smt {

class Engine {
 public:
  Engine();
  ~Engine();

  /// An opaque product is an unknown in its range, as every bit operation is.
  enum class Products : uint8_t { Opaque, Exact };
  /// Its models are of the abstraction, and may not satisfy the condition.
  Outcome check(const Expr& condition, Products products);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pavo::smt

// `pv.assert_tags`: collects the operands from the threads that hold them, then judges them.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "sim/check/registers.h"

namespace pavo::sim {

class Assertions {
 public:
  Assertions(Run& run, const Shadows& shadows, ShadowRegisters& registers)
      : run_(run), shadows_(shadows), registers_(registers) {}

  void begin_cluster();
  void observe(const Warp& warp, const thread::Observe& observe);

 private:
  struct Held {
    Shadow shadow = Shadows::zero;
    int thread = absent;
    /// Elements that are alike in the fields that the predicate uses share a number. It is absent
    /// for one that the assertion skips.
    int likeness = absent;
  };
  struct Operand {
    tile::Shape shape;
    std::vector<Held> elements;
    Index strides;  ///< By the axes of the assertion's shape.
    std::unordered_map<const Held*, uint64_t> row_names;

    const Held* at(const Index& position) const;
    /// A hash of the likenesses along the last axis, from a position at its start.
    uint64_t row_name(const Index& position);
  };
  /// One execution of an assertion by one role copy.
  struct Instance {
    std::vector<Operand> operands;
    int warps = 0;
  };

  int classify(const tile::AssertTags& assertion, int operand, std::vector<Held>& elements) const;
  void judge(const Warp& warp, const tile::AssertTags& assertion, Instance& instance);
  void survey(const tile::AssertTags& assertion, const Instance& instance);
  std::optional<Problem> judge_position(const tile::AssertTags& assertion,
                                        const std::vector<const Held*>& elements);

  Run& run_;
  const Shadows& shadows_;
  ShadowRegisters& registers_;
  std::map<std::pair<int, OpId>, int64_t> passes_;  ///< By warp.
  /// By the role copy's first warp, the operation and the number of the pass.
  std::map<std::tuple<int, OpId, int64_t>, Instance> open_;
};

}  // namespace pavo::sim

// What the search needs to know about each pair of values.
#pragma once

#include "regalloc/function.h"

namespace pavo::regalloc {

struct Interference {
  /// Two tuples of one bank may overlap where one is dead, so each distance is judged by itself.
  struct Neighbour {
    static constexpr int same_start = widest_value - 1;
    int value = 0;
    /// Bit `same_start + d`: this value may not begin `d` registers after that one.
    uint64_t banned = 0;
  };
  /// Beginning `distance` registers after that value saves a copy, or meets a tie.
  struct Partner {
    int value = 0;
    int distance = 0;
    double gain = 0;
  };

  std::vector<std::vector<Neighbour>> neighbours;
  std::vector<std::vector<Partner>> partners;
  /// The most components held at once that can go in no other bank.
  PerBank<int> pressure;
  /// The same, of the whole register file.
  int total_pressure = 0;
};

Interference interference_of(const Function& function);

}  // namespace pavo::regalloc

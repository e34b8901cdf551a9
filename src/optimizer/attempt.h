// One candidate of a run, and what became of it.
#pragma once

#include <string>

#include "validate/messages.h"

namespace pavo::optimizer {

using validation::Outcome;

struct Attempt {
  int64_t number = 0;  ///< In its run. The original is 0.
  int64_t parent = 0;  ///< The attempt that it was made from.
  std::string author;  ///< "original", "rewrites", "model", or "repair" for a model's next try.
  std::string plan;    ///< Its steps, or the recipes that the model was asked to apply.
  std::string draft;   ///< The file to go on from.
  std::string source;  ///< The file that was judged.

  Outcome outcome = Outcome::Pending;
  std::string message;
  double microseconds = 0;  ///< Measured on a GPU, and otherwise estimated.
  double estimate = 0;      ///< The cost model's, for a plan of rewrites.
  double roofline = 0;      ///< In microseconds.
  std::string symptoms;     ///< Separated by commas.
  std::string advice;
  double reward = 0;
  double seconds = 0;  ///< Into the run, when it was judged.

  bool passed() const { return outcome == Outcome::Passed; }
};

/// From -1 to 1: something for each of compiling, being proved and passing the tests, and the rest
/// for the share of the gap between the parent and the roofline that it closes, on a log scale.
double reward_for(const Attempt& attempt, const Attempt& parent);

}  // namespace pavo::optimizer

// Learns what each choice does to a kernel's time, beyond what the cost model says.
//
// The logarithm of a plan's measured time over its estimate is taken to be a sum of one weight for
// each of its steps. The weights have a normal posterior, and Thompson sampling draws from it, so a
// choice is tried about as often as it might be the best.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/random.h"

namespace pavo::optimizer {

struct Observation {
  std::vector<std::string> arms;
  double surprise = 0;  ///< log(measured / estimated).
};

using Weights = std::map<std::string, double>;

double sum_of(const Weights& weights, const std::vector<std::string>& arms);

class Bandit {
 public:
  /// Each arm with the weight to expect of it. Arms that are not among these are ignored.
  explicit Bandit(Weights prior);

  /// All of one run, whose times share an unknown factor. A run on another kernel says less.
  void learn_from_earlier(const std::vector<Observation>& run);
  /// From these and the earlier runs. With no `random`, the posterior's mean.
  Weights weights(const std::vector<Observation>& current, Random* random) const;

 private:
  /// The posterior as its precision matrix, and that times its mean.
  struct Evidence {
    std::vector<std::vector<double>> precision;
    std::vector<double> pull;
  };

  void add(Evidence& evidence, const std::vector<Observation>& run, double noise) const;

  std::map<std::string, size_t> positions_;
  Evidence earlier_;
};

}  // namespace pavo::optimizer

// The distribution of the number of tokens that a rollout generates.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"

namespace pavo::cluster {

class Lengths {
 public:
  /// A rollout that would be longer than `most` is cut there.
  static Lengths log_normal(double median, double sigma, int64_t most);
  static Lengths observed(std::span<const int64_t> lengths);

  int64_t most() const { return static_cast<int64_t>(survival_.size()) - 1; }
  double mean() const { return tokens_.back(); }
  double mean_square() const { return 2 * ages_.back() + mean(); }

  /// The share of rollouts that still run after so many tokens.
  double survival(double age) const { return at(survival_, age); }
  /// For the average rollout, the tokens that it generates up to that age, and the sum of the ages
  /// at which it does.
  double tokens_until(double age) const { return at(tokens_, age); }
  double ages_until(double age) const { return at(ages_, age); }

  /// The least length that no more than that share of rollouts exceed.
  int64_t exceeded_by(double share) const;
  /// The expected length of the longest of so many.
  double longest_of(double count) const;
  /// The length that the longest of so many stays within, with that probability.
  double longest_of(double count, double probability) const;
  int64_t draw(Random& random) const;

 private:
  explicit Lengths(std::vector<double> survival);
  static double at(const std::vector<double>& table, double age);

  std::vector<double> survival_;
  std::vector<double> tokens_;
  std::vector<double> ages_;
};

}  // namespace pavo::cluster

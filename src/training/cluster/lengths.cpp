#include "training/cluster/lengths.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pavo::cluster {

Lengths::Lengths(std::vector<double> survival)
    : survival_(std::move(survival)), tokens_{0}, ages_{0} {
  for (int64_t age = 0; age < most(); ++age) {
    tokens_.push_back(tokens_.back() + survival_[age]);
    ages_.push_back(ages_.back() + survival_[age] * static_cast<double>(age));
  }
}

Lengths Lengths::log_normal(double median, double sigma, int64_t most) {
  std::vector<double> survival(most + 1, 0.0);
  survival[0] = 1;
  for (int64_t age = 1; age < most; ++age) {
    const double deviation = std::log((static_cast<double>(age) + 0.5) / median);
    survival[age] = sigma > 0 ? std::erfc(deviation / (sigma * std::numbers::sqrt2)) / 2
                              : static_cast<double>(deviation < 0);
  }
  return Lengths(std::move(survival));
}

Lengths Lengths::observed(std::span<const int64_t> lengths) {
  std::vector<double> survival(std::ranges::max(lengths) + 1, 0.0);
  for (const int64_t length : lengths) ++survival[length - 1];
  for (size_t age = survival.size() - 1; age > 0; --age) survival[age - 1] += survival[age];
  for (double& share : survival) share /= static_cast<double>(lengths.size());
  return Lengths(std::move(survival));
}

double Lengths::at(const std::vector<double>& table, double age) {
  if (age >= static_cast<double>(table.size() - 1)) return table.back();
  const auto whole = static_cast<size_t>(age);
  return table[whole] + (table[whole + 1] - table[whole]) * (age - static_cast<double>(whole));
}

double Lengths::longest_of(double count) const {
  double length = 0;
  for (const double share : survival_) length += 1 - std::pow(1 - share, count);
  return length;
}

double Lengths::longest_of(double count, double probability) const {
  return static_cast<double>(exceeded_by(1 - std::pow(probability, 1 / count)));
}

int64_t Lengths::draw(Random& random) const { return exceeded_by(random.fraction()); }

int64_t Lengths::exceeded_by(double share) const {
  return std::ranges::partition_point(survival_, [&](double each) { return each > share; }) -
         survival_.begin();
}

}  // namespace pavo::cluster

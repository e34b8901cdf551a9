// Bisection over real numbers.
#pragma once

namespace pavo::cluster {

/// The least value from `low` to `high` at which a condition holds, to one part in 10^5. The
/// condition must stay true from there on. If it never holds, the result is `high`.
template <typename Condition>
double least_where(double low, double high, const Condition& holds) {
  for (int round = 0; round < 60 && high - low > 1e-5 * high; ++round) {
    const double middle = (low + high) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

}  // namespace pavo::cluster

#include "optimizer/attempt.h"

#include <algorithm>
#include <cmath>

namespace pavo::optimizer {
namespace {

constexpr double for_compiling = 0.1;
constexpr double for_proof = 0.1;
constexpr double for_passing = 0.2;
constexpr double for_speed = 0.6;
/// A slower kernel that is right still earns more than a wrong one.
constexpr double least_share = -0.25;
constexpr double least_gap = 1.05;

}  // namespace

double reward_for(const Attempt& attempt, const Attempt& parent) {
  switch (attempt.outcome) {
    case Outcome::NoCode:
    case Outcome::Forbidden:
    case Outcome::Contract:
    case Outcome::Implausible: return -1;
    case Outcome::Pending:
    case Outcome::Invalid: return 0;
    case Outcome::Refuted:
    case Outcome::Undecided:
    case Outcome::FallsBack:
    case Outcome::Crashed:
    case Outcome::TimedOut: return for_compiling;
    case Outcome::Wrong: return for_compiling + for_proof;
    case Outcome::Passed: break;
  }
  const double gap = std::max(least_gap, parent.microseconds / std::max(parent.roofline, 1.0));
  const double share = std::log(parent.microseconds / attempt.microseconds) / std::log(gap);
  return for_compiling + for_proof + for_passing + for_speed * std::clamp(share, least_share, 1.0);
}

}  // namespace pavo::optimizer

// Sets the prover's verdict on a mutant against what the simulator sees.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "mutate/numerical.h"
#include "verify/report.h"

namespace pavo::mutate {

enum class Outcome : uint8_t {
  Proved,   ///< And every simulation passed.
  Refuted,  ///< And the witness failed again when simulated from scratch.
  Undecided,
  Untested,    ///< Proved, but no shape that was tried is admitted and small enough.
  Invalid,     ///< Vacuous or over a limit; such a mutant does not count.
  Unsound,     ///< Proved, but a simulation failed.
  Unreplayed,  ///< Refuted, but the witness does not fail.
  Crashed,     ///< An internal error, or out of time.
};
constexpr std::array<std::string_view, 8> outcome_names = {
    "proved", "refuted", "undecided", "untested", "invalid", "UNSOUND", "UNREPLAYED", "CRASHED"};

struct Judgement {
  Outcome outcome = Outcome::Crashed;
  /// Its contract is unchanged, and a refutation or a simulation shows that it is wrong.
  bool wrong = false;
  /// It is wrong, and the numerical test passes all the same.
  bool missed = false;
  /// It is proved, yet fails the numerical test: invariants do not speak of arithmetic.
  bool differs = false;
  std::string detail;  ///< One line.
};

/// `report` is the prover's, on the mutant.
Judgement judge(const Subject& mutant, const Report& report, const Subject& original,
                const NumericalTest& numerical);

}  // namespace pavo::mutate

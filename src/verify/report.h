// What the verifier concluded about one kernel.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"
#include "ir/tile.h"

namespace pavo {

/// In rising order of precedence: several kernels together have the greatest of their verdicts.
enum class Verdict : uint8_t { Proved, Undecided, Refuted, Invalid };

std::string_view name(Verdict verdict);
int exit_status(Verdict verdict);

struct Tally {
  int proved = 0;
  int refuted = 0;
  int undecided = 0;
};

struct Report {
  std::string kernel;
  /// The obligations, by the kind of finding that breaking one would be.
  std::map<FindingKind, Tally> obligations;
  /// Each has a replayed witness, or is of a kind that needs none.
  std::vector<Finding> findings;
  /// The obligations that are neither proved nor refuted, each with the reason as its message.
  std::vector<Finding> undecided;
  /// Remarks on speed, which leave the verdict alone.
  std::vector<Finding> advice;
  /// The builtins, such as "pv.group_by", whose contracts were assumed.
  std::set<std::string> trusted;
  tile::ConsumedFields consumed;

  /// Takes in the report on another launch of the same program.
  void add(const Report& other);

  Tally total() const;
  Verdict verdict() const;
};

}  // namespace pavo

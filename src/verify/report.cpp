#include "verify/report.h"

#include <array>

namespace pavo {

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 4> names = {"proved", "undecided", "refuted", "invalid"};
  return names.at(static_cast<size_t>(verdict));
}

int exit_status(Verdict verdict) {
  constexpr std::array<int, 4> statuses = {0, 3, 1, 2};
  return statuses.at(static_cast<size_t>(verdict));
}

void Report::add(const Report& other) {
  for (const auto& [kind, tally] : other.obligations) {
    Tally& own = obligations[kind];
    own = {own.proved + tally.proved, own.refuted + tally.refuted, own.undecided + tally.undecided};
  }
  findings.insert(findings.end(), other.findings.begin(), other.findings.end());
  undecided.insert(undecided.end(), other.undecided.begin(), other.undecided.end());
  advice.insert(advice.end(), other.advice.begin(), other.advice.end());
  trusted.insert(other.trusted.begin(), other.trusted.end());
}

Tally Report::total() const {
  Tally sum;
  for (const auto& [kind, tally] : obligations) {
    sum.proved += tally.proved;
    sum.refuted += tally.refuted;
    sum.undecided += tally.undecided;
  }
  return sum;
}

Verdict Report::verdict() const {
  for (const Finding& finding : findings) {
    if (!needs_witness(finding.kind)) return Verdict::Invalid;
  }
  if (!findings.empty()) return Verdict::Refuted;
  return undecided.empty() ? Verdict::Proved : Verdict::Undecided;
}

}  // namespace pavo

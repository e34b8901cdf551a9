#include "mutate/ledger.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/text.h"

namespace pavo::mutate {
namespace {

constexpr std::string_view format = "v1";

}  // namespace

void Ledger::record(int mutant, const Judgement& judgement) const {
  std::string detail = judgement.detail;
  std::replace(detail.begin(), detail.end(), '\n', ' ');
  // The leading newline ends any line that a killed process left unfinished.
  const std::string line = text("\n{}\t{}\t{}\t{}\t{:d}\t{:d}\t{:d}\t{}\tend", format, run_, mutant,
                                outcome_names[static_cast<size_t>(judgement.outcome)],
                                judgement.wrong, judgement.missed, judgement.differs, detail);
  if (!(std::ofstream(path_, std::ios::app) << line << std::flush)) {
    throw UserError(FindingKind::Usage, {}, text("cannot write `{}`", path_),
                    "choose another --out");
  }
}

std::map<int, Judgement> Ledger::read() const {
  const std::string prefix = text("{}\t{}\t", format, run_);
  constexpr std::string_view suffix = "\tend";
  std::map<int, Judgement> results;
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(prefix) || !line.ends_with(suffix)) continue;
    line.resize(line.size() - suffix.size());
    std::istringstream fields(line.substr(std::min(prefix.size(), line.size())));
    int mutant = 0;
    std::string outcome;
    Judgement judgement;
    fields >> mutant >> outcome >> judgement.wrong >> judgement.missed >> judgement.differs;
    const auto* known = std::find(outcome_names.begin(), outcome_names.end(), outcome);
    if (!fields || known == outcome_names.end()) continue;
    std::getline(fields >> std::ws, judgement.detail);
    judgement.outcome = static_cast<Outcome>(known - outcome_names.begin());
    results[mutant] = judgement;
  }
  return results;
}

}  // namespace pavo::mutate

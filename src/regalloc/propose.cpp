#include "regalloc/propose.h"

#include "base/finding.h"
#include "base/text.h"
#include "regalloc/interference.h"
#include "regalloc/normal_text.h"
#include "regalloc/search.h"
#include "regalloc/verify.h"

namespace pavo::regalloc {

Outcome allocate(const Function& function, const Proposer& proposer, int most_attempts) {
  Outcome outcome;
  std::string complaint;
  while (outcome.attempts < most_attempts) {
    const Proposal proposal = proposer(complaint);
    if (!proposal.text) {
      outcome.failure = proposal.excuse;
      return outcome;
    }
    ++outcome.attempts;
    try {
      Allocation allocation = read_allocation(
          function, std::make_shared<SourceFile>(SourceFile{"proposal", *proposal.text}));
      complaint = join(verify(function, allocation), "\n", [&](const Violation& violation) {
        return text("{}, at `{}`", describe(function, violation, Naming::Normal),
                    normal_text(function, *violation.instruction));
      });
      if (complaint.empty()) {
        outcome.allocation = std::move(allocation);
        return outcome;
      }
    } catch (const UserError& error) {
      complaint = error.finding().message;
    }
  }
  outcome.failure =
      text("every proposal was wrong. In the last, {}", complaint.substr(0, complaint.find('\n')));
  return outcome;
}

Proposer searcher(const Function& function) {
  return [&function, seed = uint64_t{0}](const std::string&) mutable -> Proposal {
    if (const auto allocation = search(function, seed++))
      return {print(function, *allocation, Naming::Normal)};
    const Interference graph = interference_of(function);
    const PerBank<int>& limits = function.machine.limits;
    const auto account = [&](Bank bank, std::string_view kind) {
      return text("{} of {} {} registers", graph.pressure[bank], limits[bank], kind);
    };
    std::string excuse =
        "the search found none without spills; values that are live at once take " +
        account(Bank::Vector, "vector");
    if (limits[Bank::Accumulator] > 0)
      excuse += " and " + account(Bank::Accumulator, "accumulator");
    int fewest = no_limit;
    for (const Value& value : function.values) fewest = std::min(fewest, value.vector_limit);
    if (fewest < limits[Bank::Vector])
      excuse += text(", and setmaxnreg leaves some only {}", fewest);
    return {.excuse = excuse};
  };
}

}  // namespace pavo::regalloc

#include "mutate/judge.h"

#include <algorithm>

#include "base/text.h"
#include "lower/lower.h"
#include "mutate/launches.h"
#include "sim/simulate.h"

namespace pavo::mutate {
namespace {

constexpr int64_t step_limit = 30'000'000;
/// A witness with more work than this is taken on the word of its own, partial, replay.
constexpr int64_t most_replayed_units = 16;

std::string summary(const Finding& finding) {
  std::string line =
      text("{} at line {}: {}", name(finding.kind), finding.span.line, finding.message);
  if (!finding.witness) return line;
  return text("{} (--shape {})", line, join(finding.witness->shape, ",", [](const auto& dim) {
                return text("{}={}", dim.first, dim.second);
              }));
}

class Simulation {
 public:
  Simulation(const Subject& subject, const Report& report) : subject_(subject), report_(report) {}

  using Schedule = std::vector<std::vector<int64_t>>;

  sim::Result run(const thread::Program& program, const Witness& launch, int64_t clusters,
                  Schedule schedule = {}) const {
    const tile::Kernel& kernel = subject_.kernel;
    const bool looks_at_floats =
        std::any_of(kernel.ops.begin(), kernel.ops.end(), [&](const tile::Op& op) {
          const auto* map = op.as<tile::Map>();
          return map != nullptr && is_float(kernel.value(map->operands.back()).dtype) &&
                 !is_float(kernel.value(op.results[0]).dtype);
        });
    return sim::simulate(kernel, program, sim::placeholder_arguments(kernel.contract, launch),
                         {.check = true,
                          .consumed = &report_.consumed,
                          .values = looks_at_floats,
                          .clusters = clusters,
                          .schedule = std::move(schedule),
                          .step_limit = step_limit});
  }

  int64_t value(const Expr& expr, const Witness& launch) const {
    const Contract& contract = subject_.kernel.contract;
    return sim::evaluate(expr, contract, sim::placeholder_arguments(contract, launch));
  }

  bool replays(const Finding& finding) const {
    if (!finding.witness || !finding.witness->replayed) return false;
    const Launch& launch = subject_.program.launch;
    const int64_t units = value(launch.work, *finding.witness);
    if (units > most_replayed_units) return true;
    const auto fails = [&](int64_t clusters, const Schedule& schedule) {
      const sim::Result result = run(subject_.program, *finding.witness, clusters, schedule);
      return result.gave_up || (result.finding && needs_witness(result.finding->kind));
    };
    if (fails(finding.witness->blocks.value_or(0) / launch.cluster, {})) return true;
    // A witness does not say which item went before its own on a persistent block.
    for (int64_t first = 0; launch.persistent && first < units; ++first) {
      for (int64_t second = 0; second < units; ++second) {
        if (first != second && fails(0, {{first, second}})) return true;
      }
    }
    return launch.persistent && (fails(1, {}) || fails(units, {}));
  }

  /// The first fault at any launch, in the variant that a GPU would run there.
  std::optional<Finding> search(const std::vector<Witness>& launches, int& completed) const {
    const thread::Program aligned = lower(subject_.kernel, default_target(), Variant::Aligned);
    for (size_t i = 0; i < launches.size(); ++i) {
      const bool is_aligned = value(aligned.launch.guard, launches[i]) != 0;
      const thread::Program& program = is_aligned ? aligned : subject_.program;
      sim::Result result = run(program, launches[i], i % 3 == 2 ? 2 : 1);
      const int64_t units = value(program.launch.work, launches[i]);
      if (!result.finding && program.launch.persistent && units > 1) {
        result = run(program, launches[i], 0, {{units - 1, 0}});
      }
      if (result.finding && needs_witness(result.finding->kind)) return result.finding;
      if (!result.finding && !result.gave_up) ++completed;
    }
    return std::nullopt;
  }

 private:
  const Subject& subject_;
  const Report& report_;
};

Judgement judge_verdict(const Subject& mutant, const Report& report, const Subject& original) {
  const Simulation simulation(mutant, report);
  const Verdict verdict = report.verdict();
  if (verdict == Verdict::Invalid) return {Outcome::Invalid};
  if (verdict == Verdict::Refuted) {
    for (const Finding& finding : report.findings) {
      if (!simulation.replays(finding))
        return {.outcome = Outcome::Unreplayed, .detail = summary(finding)};
    }
    return {.outcome = Outcome::Refuted, .wrong = true, .detail = summary(report.findings.at(0))};
  }
  Random random(fingerprint(mutant.source));
  int completed = 0;
  const std::optional<Finding> fault =
      simulation.search(testing_launches(mutant.kernel, original.kernel, random), completed);
  const std::string seen =
      fault ? "simulation finds " + summary(*fault) : text("{} simulations pass", completed);
  if (verdict == Verdict::Proved) {
    const Outcome passed = completed > 0 ? Outcome::Proved : Outcome::Untested;
    return {
        .outcome = fault ? Outcome::Unsound : passed, .wrong = fault.has_value(), .detail = seen};
  }
  return {
      .outcome = Outcome::Undecided,
      .wrong = fault.has_value(),
      .detail = text("{}; {}", report.undecided.empty() ? "" : summary(report.undecided[0]), seen)};
}

}  // namespace

Judgement judge(const Subject& mutant, const Report& report, const Subject& original,
                const NumericalTest& numerical) {
  Judgement judgement = judge_verdict(mutant, report, original);
  // No numerical test could see a slip in an invariant, so counting those would flatter the prover.
  judgement.wrong = judgement.wrong && !mutant.edits_contract;
  judgement.missed = judgement.wrong && numerical.passes(mutant) == true;
  judgement.differs = judgement.outcome == Outcome::Proved && !mutant.edits_contract &&
                      numerical.passes(mutant) == false;
  return judgement;
}

}  // namespace pavo::mutate

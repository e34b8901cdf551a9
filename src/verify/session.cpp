#include "verify/session.h"

#include <algorithm>

#include "base/text.h"
#include "verify/replay.h"

namespace pavo::prover {
namespace {

/// Launches tried for one obligation, each larger than the last.
constexpr int most_attempts = 3;
/// Obligations replayed before the first finding, and after it. One fault often breaks many.
constexpr int most_replays = 12;
constexpr int most_further_replays = 3;

Expr in_rising_order(const Obligation& obligation) {
  Exprs conditions;
  for (const std::vector<Exprs>& items : obligation.items) {
    for (size_t i = 1; i < items.size(); ++i) {
      Expr rises = 1;
      for (size_t axis = items[i].size(); axis-- > 0;) {
        rises = items[i - 1][axis] < items[i][axis] || (items[i - 1][axis] <= items[i][axis] && rises);
      }
      conditions.push_back(rises);
    }
  }
  return all_of(conditions);
}

bool same_line(const Span& a, const Span& b) { return a.file == b.file && a.line == b.line; }

}  // namespace

struct Session::State {
  const tile::Kernel& kernel;
  const thread::Program& program;
  const Target& target;
  Symbols symbols;
  Premises premises;
  Report report;
  Replayer replayer;
  std::vector<Obligation> failed;
  /// Undecided so far, and not yet counted.
  std::vector<Finding> open;

  State(const tile::Kernel& of, const thread::Program& lowered, const Target& chip,
        const VerifyOptions& options)
      : kernel(of),
        program(lowered),
        target(chip),
        symbols(of),
        premises(symbols, options.shape),
        report{of.name},
        replayer(of, lowered, report.consumed) {}

  void record(Finding finding) {
    const bool known =
        std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& x) {
          return x.kind == finding.kind && same_line(x.span, finding.span);
        });
    if (!known) report.findings.push_back(std::move(finding));
  }

  bool refute(const Obligation& obligation) {
    // Items may run in any order, but a fault in their usual order is easier to reproduce.
    const Expr usual = obligation.violation && in_rising_order(obligation);
    const bool is_usual = premises.check(usual).answer == smt::Answer::Yes;
    const Expr& violation = is_usual ? usual : obligation.violation;
    Expr condition = violation;
    for (int attempt = 0; attempt < (report.findings.empty() ? most_attempts : 1); ++attempt) {
      std::optional<Example> example = smallest_example(premises, condition);
      if (!example) return false;
      if (std::optional<Finding> finding = replayer.replay(obligation, *example, symbols.item())) {
        if (finding->kind == obligation.kind && !obligation.hint.empty())
          finding->hint = obligation.hint;
        if (!is_usual) {
          finding->trail.push_back({.text = "here a block takes its items in falling order, as `pv.grid` allows"});
        }
        record(std::move(*finding));
        return true;
      }
      condition = violation && larger_than(premises, example->launch);
    }
    return false;
  }

  bool is_reported(const Obligation& obligation) {
    return premises.check(obligation.violation).answer == smt::Answer::Yes &&
           std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& x) {
             return x.kind == obligation.kind && same_line(x.span, obligation.span);
           });
  }

  void leave_open(const Obligation& obligation, bool replayed) {
    const bool gave_up = premises.check(obligation.violation).answer == smt::Answer::Unknown;
    const std::string why = !obligation.reason.empty() ? obligation.reason
                            : gave_up                  ? "the solver ran out of steps"
                            : replayed ? "no case that may break it went wrong on the simulator"
                                       : "the case that may break it was not replayed";
    open.push_back({obligation.kind, obligation.span,
                    text("could not prove that {}: {}", obligation.claim, why)});
  }

  void replay_failures() {
    int replays_left = report.findings.empty() ? most_replays : 0;
    std::vector<std::pair<const Obligation*, bool>> unrefuted;
    for (const Obligation& obligation : failed) {
      const bool is_known = is_reported(obligation);
      const bool replayed = !is_known && replays_left > 0;
      if (replayed) --replays_left;
      if (is_known || (replayed && refute(obligation))) {
        ++report.obligations[obligation.kind].refuted;
        replays_left = std::min(replays_left, most_further_replays);
      } else {
        unrefuted.emplace_back(&obligation, replayed);
      }
    }
    for (const auto& [obligation, replayed] : unrefuted) leave_open(*obligation, replayed);
  }

  /// The smallest launch whose dims reach these sizes, as far as the contract lets them.
  std::optional<Example> launch_reaching(const std::vector<int64_t>& sizes) {
    Expr condition = symbols.item_exists();
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Expr further = condition && premises.parameters()[i] >= sizes[i];
      if (premises.check(further).answer == smt::Answer::Yes) condition = further;
    }
    return smallest_example(premises, condition);
  }

  /// Tries small launches: the least, each dim past a few tiles in turn, and all dims ragged.
  void probe() {
    const size_t count = premises.parameters().size();
    std::vector<std::vector<int64_t>> plans = {{}, std::vector<int64_t>(count, 3)};
    for (size_t i = 0; i < count; ++i) plans.emplace_back(count, 1)[i] = 329;
    plans.emplace_back(count, 131);
    for (const std::vector<int64_t>& sizes : plans) {
      const std::optional<Example> example = launch_reaching(sizes);
      if (std::optional<Finding> finding =
              example ? replayer.probe(example->launch) : std::nullopt) {
        return refute_open(std::move(*finding));
      }
    }
  }

  /// Counts the finding against the open obligation that is most like it.
  void refute_open(Finding finding) {
    const auto likeness = [&](const Finding& x) {
      return x.kind != finding.kind ? 0 : same_line(x.span, finding.span) ? 2 : 1;
    };
    const auto best = std::max_element(
        open.begin(), open.end(),
        [&](const Finding& a, const Finding& b) { return likeness(a) < likeness(b); });
    if (likeness(*best) > 0) open.erase(best);
    ++report.obligations[finding.kind].refuted;
    record(std::move(finding));
  }

  void decide_by_simulation() {
    const std::optional<Example> example = smallest_example(premises, 1);
    if (!example) return;
    sim::Result result = replayer.run_whole(example->launch);
    if (result.finding) return refute_open(std::move(*result.finding));
    if (result.gave_up || !replayer.is_determined_by_shape()) return;
    // The simulator wraps at 64 bits as the device does, so it says nothing about overflow.
    std::erase_if(open, [&](const Finding& obligation) {
      const bool is_settled = obligation.kind != FindingKind::Arithmetic;
      if (is_settled) ++report.obligations[obligation.kind].proved;
      return is_settled;
    });
  }
};

Session::Session(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
                 const VerifyOptions& options)
    : state_(std::make_unique<State>(kernel, program, target, options)) {}

Session::~Session() = default;

const tile::Kernel& Session::kernel() const { return state_->kernel; }
const thread::Program& Session::program() const { return state_->program; }
const Target& Session::target() const { return state_->target; }
Symbols& Session::symbols() { return state_->symbols; }
Premises& Session::premises() { return state_->premises; }
bool Session::shape_is_fixed() const { return state_->premises.fixes_any(); }
tile::ConsumedFields& Session::consumed() { return state_->report.consumed; }

Session::Answer Session::possible(const Expr& condition) {
  return state_->premises.check(condition).answer;
}

std::optional<std::vector<int64_t>> Session::example(const Expr& condition,
                                                     const Exprs& expressions) {
  const std::optional<smt::Model> model = smallest_model(state_->premises, condition);
  if (!model) return std::nullopt;
  std::vector<int64_t> values;
  for (const Expr& expression : expressions) values.push_back((*model)(expression));
  return values;
}

bool Session::prove(Obligation obligation) {
  if (impossible(obligation.violation)) {
    proved(obligation.kind);
    return true;
  }
  state_->failed.push_back(std::move(obligation));
  return false;
}

void Session::proved(FindingKind kind) { ++state_->report.obligations[kind].proved; }

void Session::undecided(FindingKind kind, const Span& span, std::string reason) {
  state_->open.push_back({kind, span, std::move(reason)});
}

void Session::invalid(Finding finding) {
  ++state_->report.obligations[finding.kind].refuted;
  state_->record(std::move(finding));
}

Report Session::finish() {
  State& state = *state_;
  state.replay_failures();
  if (state.report.findings.empty() && !state.open.empty()) {
    try {
      state.premises.fixes_all() ? state.decide_by_simulation() : state.probe();
    } catch (const ExprOverflow&) {
      // A launch whose size cannot be computed decides nothing.
    }
  }
  for (Finding& finding : state.open) {
    ++state.report.obligations[finding.kind].undecided;
    // Beside a finding they are mostly its echoes, and would bury it.
    if (state.report.findings.empty()) state.report.undecided.push_back(std::move(finding));
  }
  state.open.clear();
  state.failed.clear();
  return state.report;
}

}  // namespace pavo::prover

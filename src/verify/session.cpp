#include "verify/session.h"

#include <algorithm>

#include "base/text.h"
#include "verify/replay.h"

namespace pavo::prover {
namespace {

/// Launches tried for one obligation, each larger than the last.
constexpr int most_attempts = 3;
/// Replays in all, and after the first finding, since one fault often breaks many obligations.
constexpr int most_replays = 24;
constexpr int most_further_replays = 3;

enum class Progress : uint8_t { Waiting, Passed, TooLong, Refuted };

/// The search for a witness to an obligation that was not proved.
struct Search {
  Obligation obligation;
  Progress progress = Progress::Waiting;
  Expr untried = 1;
  NamedIntegers shape;  ///< Of a launch that was too long to replay.
};

Expr in_rising_order(const Obligation& obligation) {
  Exprs conditions;
  for (const std::vector<Exprs>& items : obligation.items) {
    for (size_t i = 1; i < items.size(); ++i) {
      Expr rises = 1;
      for (size_t axis = items[i].size(); axis-- > 0;) {
        rises =
            items[i - 1][axis] < items[i][axis] || (items[i - 1][axis] <= items[i][axis] && rises);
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
  std::vector<Search> failed;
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
        replayer(of, lowered, report.consumed, options.run_earlier_launches) {}

  void record(Finding finding) {
    const bool known =
        std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& x) {
          return x.kind == finding.kind && same_line(x.span, finding.span);
        });
    if (!known) report.findings.push_back(std::move(finding));
  }

  /// Replays the smallest launch that the search has not yet tried.
  void advance(Search& search) {
    const Obligation& obligation = search.obligation;
    Expr violation = obligation.violation && search.untried;
    const Expr likelier = violation && premises.earlier().hints(violation);
    if (premises.check(likelier).answer == smt::Answer::Yes) violation = likelier;
    if (search.progress == Progress::Passed) {
      // The last model may have leant on an element that its tensor does not have.
      const Expr surer = violation && reads_exist(kernel.contract, violation);
      if (premises.check(surer).answer == smt::Answer::Yes) violation = surer;
    }
    // Items may run in any order, but a fault in their usual order is easier to reproduce.
    const Expr usual = violation && in_rising_order(obligation);
    const bool is_usual = premises.check(usual).answer == smt::Answer::Yes;
    const std::optional<Example> example = smallest_example(premises, is_usual ? usual : violation);
    if (!example) {
      search.untried = 0;
      return;
    }
    sim::Result result = replayer.replay(obligation, *example, symbols.item());
    search.untried = result.gave_up ? 0 : larger_than(premises, example->launch);
    search.progress = result.finding   ? Progress::Refuted
                      : result.gave_up ? Progress::TooLong
                                       : Progress::Passed;
    if (result.gave_up) search.shape = example->launch.shape;
    if (!result.finding) return;
    Finding& finding = *result.finding;
    if (finding.kind == obligation.kind && !obligation.hint.empty()) finding.hint = obligation.hint;
    if (!is_usual) {
      finding.trail.push_back(
          {.text = "here a block takes its items in falling order, as `pv.grid` allows"});
    }
    record(std::move(finding));
  }

  bool is_reported(const Obligation& obligation) {
    return premises.check(obligation.violation).answer == smt::Answer::Yes &&
           std::any_of(report.findings.begin(), report.findings.end(), [&](const Finding& x) {
             return x.kind == obligation.kind && same_line(x.span, obligation.span);
           });
  }

  std::string why_open(const Search& search) {
    if (search.progress == Progress::TooLong) {
      const auto spell = [](const auto& dim) { return text("{}={}", dim.first, dim.second); };
      return text("it may fail at {}, which is too long to replay", join(search.shape, " ", spell));
    }
    if (!search.obligation.reason.empty()) return search.obligation.reason;
    if (premises.check(search.obligation.violation).answer == smt::Answer::Unknown)
      return "the solver ran out of steps";
    return search.progress == Progress::Passed
               ? "no case that may break it went wrong on the simulator"
               : "no case that may break it was replayed";
  }

  /// Tries every obligation's smallest launch before any larger one.
  void replay_failures() {
    int replays_left = report.findings.empty() ? most_replays : 0;
    for (int round = 0; round < most_attempts && (round == 0 || report.findings.empty()); ++round) {
      for (Search& search : failed) {
        if (is_reported(search.obligation)) search.progress = Progress::Refuted;
        if (search.progress == Progress::Refuted || search.untried.is_false() || replays_left == 0)
          continue;
        --replays_left;
        advance(search);
        if (!report.findings.empty())
          replays_left = std::min(replays_left, round == 0 ? most_further_replays : 0);
      }
    }
    for (const Search& search : failed) {
      const Obligation& obligation = search.obligation;
      if (search.progress == Progress::Refuted) {
        ++report.obligations[obligation.kind].refuted;
      } else {
        open.push_back({obligation.kind, obligation.span,
                        text("could not prove that {}: {}", obligation.claim, why_open(search))});
      }
    }
  }

  /// The smallest launch whose dims reach these sizes, as far as the contract lets them.
  std::optional<Example> launch_reaching(const std::vector<int64_t>& sizes) {
    Expr condition = symbols.item_exists();
    for (size_t i = 0; i < sizes.size(); ++i) {
      const Expr further = condition && premises.parameters()[i] >= sizes[i];
      if (premises.check(further).answer == smt::Answer::Yes) condition = further;
    }
    return smallest_example(premises, condition, sizes.empty() ? 0 : 1);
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
  return state_->premises.check_briefly(condition).answer;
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
  if (state_->premises.check(obligation.violation).answer == Answer::No) {
    proved(obligation.kind);
    return true;
  }
  state_->failed.push_back({std::move(obligation)});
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

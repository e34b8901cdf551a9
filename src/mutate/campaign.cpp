#include "mutate/campaign.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "front/files.h"
#include "mutate/ledger.h"
#include "pipeline/identity.h"
#include "verify/verify.h"

namespace pavo::mutate {
namespace {

struct Totals {
  std::array<int, outcome_names.size()> outcomes{};
  int wrong = 0;
  int missed = 0;
  int differing = 0;

  void add(const Judgement& judgement) {
    ++outcomes[static_cast<size_t>(judgement.outcome)];
    wrong += judgement.wrong ? 1 : 0;
    missed += judgement.missed ? 1 : 0;
    differing += judgement.differs ? 1 : 0;
  }
  int of(Outcome outcome) const { return outcomes[static_cast<size_t>(outcome)]; }
  int faults() const {
    return of(Outcome::Unsound) + of(Outcome::Unreplayed) + of(Outcome::Crashed);
  }
  int mutants() const {
    return of(Outcome::Proved) + of(Outcome::Refuted) + of(Outcome::Undecided) +
           of(Outcome::Untested) + faults();
  }
  std::string row(const std::string& name) const {
    return text("{:<16}{:>11}{}{:>11}{:>11}\n", name, mutants(),
                join(outcomes, "", [](int count) { return text("{:>11}", count); }), wrong, missed);
  }
};

void say(const std::string& line) {
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

class KernelRun {
 public:
  KernelRun(const Campaign& campaign, const std::string& path)
      : campaign_(campaign),
        mutants_(path, front::read_text(path), campaign.seed),
        numerical_(mutants_.original()),
        ledger_(campaign.folder + "/ledger.tsv",
                text("{} {} {} {:x}", pipeline::build_identity(), campaign.seed, name(),
                     fingerprint(mutants_.original().source))) {}

  const std::string& name() const { return mutants_.original().kernel.name; }

  std::map<int, Judgement> run() {
    const std::map<int, Judgement> known = ledger_.read();
    for (int number = 0; number < campaign_.count; ++number) {
      const bool wanted = number % campaign_.shards == campaign_.shard && !known.contains(number);
      try {
        const std::optional<Subject> mutant = mutants_.next();
        if (!mutant) break;
        if (wanted) judge_apart(number, *mutant);
      } catch (const InternalError& error) {
        if (wanted) record(number, {}, {.detail = error.what()});
      }
    }
    std::map<int, Judgement> results = ledger_.read();
    results.erase(results.lower_bound(campaign_.count), results.end());
    return results;
  }

 private:
  void record(int number, const Subject& mutant, Judgement judgement) const {
    judgement.detail = text("{} => {}", mutant.edits, judgement.detail);
    ledger_.record(number, judgement);
    const Outcome outcome = judgement.outcome;
    if (outcome == Outcome::Proved || outcome == Outcome::Refuted || outcome == Outcome::Invalid)
      return;
    const std::string path =
        text("{}/{}_{}_{}.py", campaign_.folder, name(), campaign_.seed, number);
    if (!mutant.source.empty()) std::ofstream(path) << mutant.source;
    say(text("{} {}: {}\n", outcome_names[static_cast<size_t>(outcome)], path, judgement.detail));
  }

  /// In a process of its own, so that a crash or a hang costs one mutant and not the run.
  void judge_apart(int number, const Subject& mutant) const {
    const pid_t child = fork();
    expect(child >= 0, "cannot start a process");
    if (child == 0) {
      const rlimit limit{static_cast<rlim_t>(campaign_.seconds),
                         static_cast<rlim_t>(campaign_.seconds)};
      setrlimit(RLIMIT_CPU, &limit);
      Judgement judgement;
      try {
        const Report report = verify(mutant.kernel, mutant.program, default_target());
        judgement = judge(mutant, report, mutants_.original(), numerical_);
      } catch (const std::exception& error) {
        judgement.detail = error.what();
      }
      record(number, mutant, judgement);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status == 0) return;
    record(number, mutant,
           {.detail = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL
                          ? strsignal(WTERMSIG(status))
                          : text("not judged within {} s", campaign_.seconds)});
  }

  const Campaign& campaign_;
  Mutants mutants_;
  NumericalTest numerical_;
  Ledger ledger_;
};

}  // namespace

bool run(const Campaign& campaign) {
  std::filesystem::create_directories(campaign.folder);
  std::string table = text("{:<16}{:>11}{}{:>11}{:>11}\n", "kernel", "mutants",
                           join(outcome_names, "", [](auto name) { return text("{:>11}", name); }),
                           "wrong", "missed");
  Totals all;
  for (const std::string& path : campaign.files) {
    KernelRun kernel(campaign, path);
    Totals totals;
    for (const auto& [number, judgement] : kernel.run()) {
      totals.add(judgement);
      all.add(judgement);
    }
    table += totals.row(kernel.name());
  }
  const double undecided = 100.0 * all.of(Outcome::Undecided) / std::max(1, all.mutants());
  say(text(
      "{}{}{:.1f}% are undecided. A numerical test at one round shape passes {} of the {} wrong "
      "mutants.\n",
      table, all.row("all"), undecided, all.missed, all.wrong));
  say(text("It fails {} proved mutants, whose arithmetic no invariant describes.\n",
           all.differing));
  return all.mutants() > 0 && all.faults() == 0 && undecided < campaign.undecided_percent;
}

}  // namespace pavo::mutate

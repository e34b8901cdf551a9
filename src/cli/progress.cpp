#include "cli/progress.h"

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/options.h"

namespace pavo::cli {
namespace {

using optimizer::Attempt;

std::string recipe_of(const std::string& step) { return step.substr(0, step.find(':')); }

/// A finding's first line, without its kind.
std::string gist(const std::string& message) {
  const size_t start = message.starts_with("error[") ? message.find(": ") + 2 : 0;
  const size_t first_end = message.find('\n');
  const bool runs_on =
      first_end != std::string::npos && first_end > 0 && message[first_end - 1] == ':';
  std::string line = message.substr(start, message.find('\n', runs_on ? first_end + 1 : 0) - start);
  std::erase_if(line, [](unsigned char each) { return each < ' '; });
  return line;
}

std::string line_for(const std::deque<Attempt>& all, const Attempt& attempt) {
  const Attempt& parent = all.at(attempt.parent);
  const std::string what = attempt.number == 0 ? "the original"
                           : attempt.author != "rewrites"
                               ? text("{} on #{}: {}", attempt.author, parent.number, attempt.plan)
                           : attempt.parent == 0
                               ? attempt.plan
                               : text("#{} {}", parent.number, change_from(parent, attempt));
  if (!attempt.passed()) {
    return text("{:>5} {:>13}  {}\n      {}\n", text("#{}", attempt.number), name(attempt.outcome),
                what, gist(attempt.message));
  }
  const auto is_faster = [&](const Attempt& each) {
    return each.passed() && each.microseconds < attempt.microseconds;
  };
  return text("{:>5} {:>10.1f} us{} {}\n", text("#{}", attempt.number), attempt.microseconds,
              std::ranges::none_of(all, is_faster) ? '*' : ' ', what);
}

}  // namespace

std::string change_from(const Attempt& parent, const Attempt& attempt) {
  const std::vector<std::string> before = optimizer::words_of(parent.plan);
  const std::vector<std::string> after = optimizer::words_of(attempt.plan);
  std::vector<std::string> changes;
  for (const std::string& step : after) {
    if (std::ranges::count(before, step) == 0) changes.push_back("+" + step);
  }
  for (const std::string& step : before) {
    if (std::ranges::count(after, recipe_of(step), recipe_of) == 0)
      changes.push_back("-" + recipe_of(step));
  }
  return join(changes, " ");
}

optimizer::Progress live_progress(bool on_standard_error) {
  const auto say = [on_standard_error](const std::string& words) {
    on_standard_error ? static_cast<void>(std::fputs(words.c_str(), stderr)) : print(words);
  };
  const auto started = [say](const optimizer::RunRecord& run, bool is_resumed) {
    say(text("{} on {} ({}), run {}{}\n", run.title, run.card.empty() ? "the simulator" : run.card,
             run.target, run.id, is_resumed ? text(", resumed after {:.0f} s", run.seconds) : ""));
    if (run.card.empty())
      say("No GPU is in use: times are a rough estimate for an H100, not measured.\n"
          "Only the plan with the best estimate is tried. `pavo recipes` explains its steps.\n");
  };
  return {started,
          [say](const std::deque<Attempt>& all, const Attempt& attempt) {
            say(line_for(all, attempt));
          },
          warn};
}

std::string conclusion(const optimizer::Summary& summary, const std::string& output) {
  const optimizer::RunRecord& run = summary.record;
  const Attempt& winner = summary.winner;
  const std::string time =
      text("{} {:.1f} us", run.card.empty() ? "estimated" : "measured again at",
           run.winner_microseconds);
  std::string words =
      winner.number == 0
          ? "best: the original, since nothing was clearly faster\n"
          : text("best: #{}, {}, {:.2f}x the original's speed, {:.0f}% of the roofline\n  {}\n",
                 winner.number, time, run.original_microseconds / run.winner_microseconds,
                 100 * winner.roofline / run.winner_microseconds, winner.plan);
  return words + text("{} attempt(s) in {:.0f} s{}; wrote {}\n", summary.attempts, run.seconds,
                      run.tokens > 0 ? text(" and {} tokens", run.tokens) : "", output);
}

}  // namespace pavo::cli

#include "optimizer/prompts.h"

#include <algorithm>
#include <sstream>

#include "optimizer/resources.h"

namespace pavo::optimizer {
namespace {

constexpr size_t shown_at_each_end = 3;

std::string page(std::string_view name) {
  const auto found = std::ranges::find(resources(), text("docs/{}.md", name), &Resource::path);
  expect(found != resources().end(), "a page of the manual is missing");
  return std::string(found->contents) + "\n";
}

std::string described(const Situation& situation, Detail detail) {
  const Attempt& attempt = situation.attempt;
  const std::string where =
      situation.card.empty() ? "by an estimate for an H100" : "on an " + situation.card;
  return text(
      "The kernel is {}. It takes {:.1f} us {}, and the roofline is {:.1f} us. Symptoms: "
      "{}.\n{}\n```python\n{}```\n",
      situation.title, attempt.microseconds, where, attempt.roofline, attempt.symptoms,
      detail == Detail::Least ? "" : attempt.advice, situation.kernel);
}

std::string described(const Trajectory& trajectory) {
  const bool passed = trajectory.outcomes.back() == name(Outcome::Passed);
  const std::string& message = trajectory.last_message;
  return text("- reward {:.2f}: `{}` on {} ({}): {}; {}\n", trajectory.reward, trajectory.plan,
              trajectory.title, trajectory.symptoms, join(trajectory.outcomes, ", then "),
              passed ? text("{:.2f}x the speed", trajectory.speed_up)
                     : message.substr(0, message.find('\n')));
}

/// The best and the worst, and of equal ones the newest.
std::string extremes(std::vector<Trajectory> trajectories, Detail detail) {
  const size_t count =
      std::min(detail == Detail::Least ? 1 : shown_at_each_end, (trajectories.size() + 1) / 2);
  std::ranges::reverse(trajectories);
  std::ranges::stable_sort(trajectories, std::greater(), &Trajectory::reward);
  std::string result;
  for (size_t i = 0; i < count; ++i)
    result += (i == 0 ? "\nThe best tries so far:\n" : "") + described(trajectories[i]);
  trajectories.erase(trajectories.begin(), trajectories.begin() + static_cast<int64_t>(count));
  std::ranges::stable_sort(trajectories, {}, &Trajectory::reward);
  for (size_t i = 0; i < std::min(count, trajectories.size()); ++i)
    result += (i == 0 ? "\nThe worst:\n" : "") + described(trajectories[i]);
  return result;
}

}  // namespace

std::string planning_system() {
  return "You plan how to make a GPU kernel faster. It is written in Pavo, a tile language whose "
         "compiler proves kernels. "
         "A try earns a reward for compiling, for being proved, for passing tests and, most of "
         "all, for speed.";
}

std::string planning_prompt(const Situation& situation, const Ranking& recipes,
                            const std::string& guidance, std::vector<Trajectory> trajectories,
                            Detail detail) {
  std::string prompt = described(situation, detail) + "\nThe recipes that suit it:\n";
  for (const Recipe* recipe : recipes) {
    prompt += detail == Detail::Least ? text("- {}\n", recipe->name)
                                      : text("- {}: {} {} Cures: {}.\n", recipe->name,
                                             recipe->summary, recipe->when, join(recipe->cures));
  }
  if (!guidance.empty()) prompt += text("\nYour guidance to yourself:\n{}\n", guidance);
  return prompt + extremes(std::move(trajectories), detail) +
         "\nRank the recipes that would gain most. Reply with only their names, one a line, the "
         "best first.";
}

std::string lowering_system(Detail detail) {
  return "You edit GPU kernels in Pavo, a tile language whose compiler proves them. Reply with one "
         "Python code block that holds "
         "the whole kernel, and any constants and `@pv.inline` helpers that you add or change. "
         "Write nothing else at the top "
         "level. Keep the kernel's name, its parameters, and every `pv.requires`, `pv.tag` and "
         "`pv.ensures`; you may add "
         "`pv.Const` parameters. The result must be right for every shape. Launches whose tensors "
         "TMA cannot take, or that "
         "break a `pv.handles(condition)` of yours, run the original kernel.\n\n" +
         (detail == Detail::Manual ? page("language") + page("invariants") : "") +
         (detail == Detail::Least ? "" : page("agents"));
}

std::string lowering_prompt(const Situation& situation, const std::vector<const Recipe*>& recipes,
                            Detail detail) {
  std::string prompt;
  for (const Recipe* recipe : recipes) prompt += recipe->described(detail == Detail::Manual) + "\n";
  return prompt + described(situation, detail) +
         (recipes.empty() ? "\nMake it faster in any way that you see."
                          : "\nApply the recipes above in order, with their assertions.");
}

std::string repair_prompt(const Attempt& attempt) {
  return text("That was rejected ({}):\n\n{}\nMend it, and reply with the whole kernel again.",
              name(attempt.outcome), attempt.message);
}

std::string critique_prompt(const std::string& guidance, std::vector<Trajectory> trajectories,
                            Detail detail) {
  std::string prompt = text("Your guidance to yourself so far:\n{}\n\nThe latest tries:\n",
                            guidance.empty() ? "(none)" : guidance);
  const size_t recent = std::min(trajectories.size(), shown_at_each_end);
  for (size_t i = trajectories.size() - recent; i < trajectories.size(); ++i)
    prompt += described(trajectories[i]);
  return prompt + extremes(std::move(trajectories), detail) +
         "\nRewrite the guidance, for this kernel and for later ones: which recipes pay for which "
         "symptoms, and which mistakes "
         "to avoid. Reply with only the guidance, in under 200 words.";
}

std::optional<std::string> code_in(const std::string& reply, const std::string& function) {
  const auto defines_it = [&](const std::string& code) {
    return code.find("def " + function) != std::string::npos;
  };
  if (reply.find("```") == std::string::npos)
    return defines_it(reply) ? std::optional(reply + "\n") : std::nullopt;
  std::optional<std::string> found;
  std::optional<std::string> block;
  size_t margin = 0;
  std::istringstream lines(reply);
  for (std::string line; std::getline(lines, line);) {
    const size_t start = std::min(line.find_first_not_of(' '), line.size());
    if (line.compare(start, 3, "```") != 0) {
      if (block) *block += line.substr(std::min(start, margin)) + "\n";
    } else if (!block) {
      block.emplace();
      margin = start;
    } else {
      if (defines_it(*block)) found = block;
      block.reset();
    }
  }
  return found;
}

}  // namespace pavo::optimizer

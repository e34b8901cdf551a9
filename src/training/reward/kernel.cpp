#include "training/reward/kernel.h"

#include <algorithm>

#include "base/text.h"
#include "lower/lower.h"
#include "optimizer/pool.h"
#include "optimizer/prompts.h"
#include "rewrite/fallback.h"
#include "rewrite/graft.h"
#include "runtime/errors.h"
#include "search/estimate.h"

namespace pavo::reward {
namespace {

using validation::Outcome;
using validation::Result;

/// An original this near its roofline has no gap that noise would not close.
constexpr double least_gap = 0.05;

Result judged(const validation::Task& task, const std::string& reply, uint64_t seed) {
  const std::optional<std::string> code = optimizer::code_in(reply, task.kernel);
  if (!code)
    return {0, Outcome::NoCode, text("the reply has no code that defines `{}`", task.kernel)};
  const rewriting::Subject subject{task.path, task.kernel, task.given, &target_named(task.target)};
  const std::string base = rewriting::with_fallback(subject, task.source);
  validation::Job job{.seed = seed, .is_final = true};
  try {
    job.source = rewriting::pinned(subject, rewriting::graft(subject, base, base, *code));
  } catch (const rewriting::Forbidden& error) {
    return {0, Outcome::Forbidden, error.what()};
  } catch (const UserError& error) {
    return {0, validation::outcome_of(error.finding()), error.what()};
  }
  optimizer::Pool pool(task, 1, "");
  pool.submit(job);
  std::optional<Result> result;
  while (!result) result = pool.receive(task.seconds_limit);
  if (result->is_fatal) runtime::refuse("the original cannot be run: " + result->message);
  return *result;
}

double estimate_of_original(const validation::Task& task, const NamedIntegers& integers) {
  const Target& target = target_named(task.target);
  const tile::Kernel kernel =
      front::Module::from_text(task.path, task.source).build(task.kernel, task.given);
  return search::estimate(kernel, lower(kernel, target, Variant::Aligned).launch, target, integers)
      .microseconds;
}

}  // namespace

KernelReward reward_kernel(const validation::Task& task, const NamedIntegers& integers,
                           const std::string& reply, double alpha, uint64_t seed) {
  KernelReward score{judged(task, reply, seed)};
  Result& result = score.result;
  switch (result.outcome) {
    case Outcome::NoCode:
    case Outcome::Forbidden:
    case Outcome::Contract:
    case Outcome::Implausible: score.plan = score.code = score.reward = -1; return score;
    case Outcome::Passed: {
      if (result.card.empty()) result.original_microseconds = estimate_of_original(task, integers);
      const double before = result.original_microseconds;
      const double gap = std::max(before - result.roofline_microseconds, least_gap * before);
      score.plan = std::clamp((before - result.microseconds) / gap, 0.0, 1.0);
      score.tests = 1;
      [[fallthrough]];
    }
    case Outcome::Wrong: score.quality = 1; break;
    default: break;
  }
  score.code = alpha * score.quality + (1 - alpha) * score.tests;
  score.reward = (score.plan + score.code) / 2;
  return score;
}

}  // namespace pavo::reward

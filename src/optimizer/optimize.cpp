#include "optimizer/optimize.h"

#include "optimizer/planner.h"

namespace pavo::optimizer {
namespace {

constexpr int earlier_runs = 8;
/// With a model, the rewrites leave it this much of the time.
constexpr double models_share = 0.5;

/// All but the last, which is the candidate itself.
std::vector<std::string> steps_of(const Lowered& lowered) {
  if (lowered.drafts.empty()) return {};
  return {lowered.drafts.begin(), lowered.drafts.end() - 1};
}

/// For a plan in the archive. If its recipes have changed since, only its result is proved.
std::vector<std::string> steps_of(const Attempt& attempt, Lowerer& lowerer,
                                  const std::vector<Recipe>& recipes) {
  if (attempt.author != "rewrites") return {};
  try {
    Plan plan;
    for (const std::string& word : words_of(attempt.plan))
      plan.push_back(parse_step(recipes, word));
    const Lowered lowered = lowerer.lower(plan);
    if (lowered.source == attempt.source) return steps_of(lowered);
  } catch (const UserError&) {
    // As above.
  }
  return {};
}

void learn_from_archive(Planner& planner, Run& run) {
  int count = 0;
  for (const RunRecord& earlier : run.archive().runs()) {
    const RunRecord& own = run.record();
    const bool is_alike =
        earlier.family == own.family && earlier.target == own.target && !earlier.card.empty();
    if (is_alike && earlier.id != own.id && count++ < earlier_runs)
      planner.learn_from_earlier(run.archive().attempts(earlier.id));
  }
}

/// Judges what was in flight when the run was interrupted, and tells the planner of all attempts.
void catch_up(Run& run, Planner& planner, Lowerer& lowerer, const std::vector<Recipe>& recipes) {
  for (const Attempt& attempt : run.attempts()) {
    if (attempt.outcome != Outcome::Pending) continue;
    if (!run.has_room()) run.collect();
    run.resubmit(attempt.number, steps_of(attempt, lowerer, recipes),
                 planner.gain_of(attempt.plan));
  }
  while (run.is_busy()) run.collect();
  for (const Attempt& attempt : run.attempts()) {
    if (attempt.author == "rewrites") planner.observe(attempt, -1);
  }
}

void search(Run& run, Planner& planner, double seconds_to_leave) {
  const auto is_out_of_time = [&] {
    return !run.may_go_on() || run.seconds_left() <= seconds_to_leave;
  };
  const auto learn = [&](const Run::Judged& judged) {
    planner.observe(judged.attempt, judged.failed_step);
  };
  while (true) {
    while (const auto judged = run.collect(0)) learn(*judged);
    // An estimate needs no rival, so without a GPU there is one candidate at a time.
    const bool has_room = run.is_measured() ? run.has_room() : !run.is_busy();
    if (const auto proposal = has_room ? planner.next(is_out_of_time) : std::nullopt) {
      const Lowered& lowered = proposal->lowered;
      const std::string plan = spell(lowered.applied);
      run.submit({.parent = proposal->parent,
                  .author = "rewrites",
                  .plan = plan,
                  .draft = lowered.drafts.empty() ? lowered.source : lowered.drafts.back(),
                  .source = lowered.source,
                  .estimate = proposal->estimate},
                 steps_of(lowered), planner.gain_of(plan));
    } else if (run.is_busy()) {
      learn(run.collect());
    } else {
      return;
    }
  }
}

}  // namespace

Summary optimize(const Request& request) {
  std::optional<Model> model;
  if (request.model) model.emplace(*request.model);
  Archive archive(request.archive, true);
  Pool pool(request.task, request.workers, request.ray_address);
  Run run(archive, pool, request.limits, request.progress, request.seed);
  const validation::Task& task = request.task;
  run.start(request.record, task.source, request.resumes);

  Lowerer lowerer(
      {task.path, task.kernel, task.given, &target_named(run.record().target), request.unaligned},
      task.source);
  Planner planner(lowerer, request.recipes, run.attempts().front(), request.integers,
                  run.is_measured(), request.seed);
  learn_from_archive(planner, run);
  catch_up(run, planner, lowerer, request.recipes);
  if (request.rewrites) search(run, planner, model ? models_share * request.limits.seconds : 0);

  Summary summary;
  if (model)
    summary.model_failure = improve_with_model(run, *model, lowerer, request.recipes,
                                               request.agent_limits, request.seed);
  summary.winner = run.finish();
  summary.record = run.record();
  summary.attempts = std::ssize(run.attempts()) - 1;
  return summary;
}

}  // namespace pavo::optimizer

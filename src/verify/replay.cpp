#include "verify/replay.h"

#include <algorithm>

#include "base/interruption.h"
#include "base/text.h"

namespace pavo::prover {
namespace {

/// A launch of more units than this runs only in part.
constexpr int64_t most_units = 16;

// In the simulator's steps.
constexpr int64_t all_replays_effort = 64'000'000;
constexpr int64_t least_replay_effort = 1'000'000;
constexpr int64_t probe_effort = 300'000;
constexpr int64_t whole_effort = 200'000'000;

/// Whether a condition or an integer is computed from a float.
bool looks_at_floats(const tile::Kernel& kernel) {
  return std::any_of(kernel.ops.begin(), kernel.ops.end(), [&](const tile::Op& op) {
    const auto* map = op.as<tile::Map>();
    return map != nullptr && is_float(kernel.value(map->operands.back()).dtype) &&
           !is_float(kernel.value(op.results.at(0)).dtype);
  });
}

std::string describe(const Witness& launch, const sim::Options& options) {
  std::string key = render({.witness = launch});
  key += text("{} ", options.clusters);
  key += join(options.schedule, ";", [](const auto& units) { return join(units); });
  if (options.watched)
    key += text(" {}[{}]", options.watched->tensor, join(options.watched->index));
  return key;
}

}  // namespace

Replayer::Replayer(const tile::Kernel& kernel, const thread::Program& program,
                   const tile::ConsumedFields& consumed,
                   std::function<bool(Witness&)> run_earlier_launches)
    : kernel_(kernel),
      program_(program),
      consumed_(consumed),
      run_earlier_launches_(std::move(run_earlier_launches)),
      looks_at_floats_(looks_at_floats(kernel)) {}

bool Replayer::is_determined_by_shape() const {
  const std::vector<TensorParameter>& tensors = kernel_.contract.tensors;
  // A guarantee may read what nothing wrote, which holds 0 in a run and anything on a device.
  return !looks_at_floats_ && kernel_.contract.guarantees.empty() &&
         std::all_of(tensors.begin(), tensors.end(), [](const TensorParameter& tensor) {
           return tensor.access == Access::Out || is_float(tensor.dtype);
         });
}

int64_t Replayer::work(const Witness& launch) const {
  return sim::evaluate(program_.launch.work, kernel_.contract,
                       sim::placeholder_arguments(kernel_.contract, launch));
}

int64_t Replayer::unit_of(const Exprs& item, const Example& example) const {
  ExprMap<Expr> coordinates;
  for (int axis = 0; axis < static_cast<int>(item.size()); ++axis) {
    coordinates.emplace(item_variable(axis), example.model(item[axis]));
  }
  return example.model(substitute(program_.launch.work_of_item, coordinates));
}

const sim::Result& Replayer::run(const Witness& launch, sim::Options options) {
  check_interruption();
  const std::string key = describe(launch, options);
  if (const auto found = results_.find(key); found != results_.end()) {
    const sim::Result& known = found->second;
    if (!known.gave_up || known.steps >= options.step_limit) return known;
  }
  options.check = true;
  options.consumed = &consumed_;
  options.values = looks_at_floats_;
  Witness whole = launch;
  if (run_earlier_launches_ && !run_earlier_launches_(whole))
    return results_[key] = {.gave_up = true};
  sim::Result result = sim::simulate(kernel_, program_,
                                     sim::placeholder_arguments(kernel_.contract, whole), options);
  steps_ += result.steps;
  if (result.finding && !needs_witness(result.finding->kind)) {
    // The launch was at fault and not the kernel, so this run shows nothing.
    result = {.gave_up = true};
  }
  return results_[key] = std::move(result);
}

Replayer::Schedule Replayer::schedule_for(const std::vector<std::vector<Exprs>>& lists,
                                          const Example& example) const {
  const int64_t units = work(example.launch);
  Schedule schedule;
  std::vector<int64_t> scheduled;
  for (const std::vector<Exprs>& items : lists) {
    std::vector<int64_t> list;
    for (const Exprs& item : items) {
      const int64_t unit = unit_of(item, example);
      const bool repeated = std::find(scheduled.begin(), scheduled.end(), unit) != scheduled.end();
      if (unit < 0 || unit >= units || repeated) continue;
      scheduled.push_back(unit);
      list.push_back(unit);
    }
    if (!list.empty()) schedule.push_back(std::move(list));
  }
  return schedule;
}

sim::Result Replayer::replay(const Obligation& obligation, const Example& example,
                             const Exprs& default_item) try {
  const int64_t replay_effort = std::max(all_replays_effort - steps_, least_replay_effort);
  const std::vector<std::vector<Exprs>> alone = {{default_item}};
  sim::Options own{
      .schedule = schedule_for(obligation.items.empty() ? alone : obligation.items, example),
      .step_limit = replay_effort};
  const bool in_sequence = std::any_of(own.schedule.begin(), own.schedule.end(),
                                       [](const auto& units) { return units.size() > 1; });
  const bool is_small = work(example.launch) <= most_units;
  if (!own.schedule.empty() && (in_sequence || !is_small)) {
    // Where it can be had, a whole run shows for certain that nothing writes an element.
    if (obligation.unwritten && !is_small) {
      own.watched = {obligation.unwritten->tensor, {}};
      for (const Expr& index : obligation.unwritten->index) {
        own.watched->index.push_back(example.model(index));
      }
    }
    const sim::Result& result = run(example.launch, own);
    if (result.finding || result.gave_up) return result;
  }
  return is_small ? run(example.launch, {.step_limit = replay_effort}) : sim::Result{};
} catch (const ExprOverflow&) {
  return {.gave_up = true};
}

std::optional<Finding> Replayer::probe(const Witness& launch) {
  sim::Options options{.clusters = 1, .step_limit = probe_effort};
  if (const int64_t units = work(launch); units > most_units) {
    options.schedule = {{0, 1}, {units - 1}};
    if (!program_.launch.persistent) options.schedule = {{0}, {1}, {units - 1}};
  }
  return run(launch, options).finding;
}

sim::Result Replayer::run_whole(const Witness& launch) {
  const sim::Result& result = run(launch, {.step_limit = whole_effort});
  if (result.finding || result.gave_up || !program_.launch.persistent) return result;
  return run(launch, {.clusters = 1, .step_limit = whole_effort});
}

}  // namespace pavo::prover

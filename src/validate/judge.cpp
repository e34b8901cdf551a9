#include "validate/judge.h"

#include <algorithm>
#include <iostream>
#include <set>

#include "advice/advice.h"
#include "base/text.h"
#include "ir/contract_difference.h"
#include "lower/lower.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/npy.h"
#include "runtime/timer.h"
#include "validate/shapes.h"
#include "validate/turn.h"

namespace pavo::validation {
namespace {

using pipeline::Kernel;

constexpr double dense_flops_a_cycle =
    4096;  ///< Of a multiprocessor of Hopper's, the fastest here.
constexpr int64_t simulated_elements = 1 << 19;
constexpr int64_t tested_elements = 1 << 24;
constexpr double burst_seconds = 0.1;
constexpr int final_rounds = 5;
/// The count of a kernel's work is from a sample of its items.
constexpr double least_share_of_roofline = 0.8;

struct Variation {
  runtime::Spread spread;
  int64_t multiple = 1;
  bool varies_scalars = false;
  const char* words = "";
};

/// Aligned shapes reach a kernel that needs TMA; the last, for winners, may reach its fallback.
constexpr Variation variations[] = {
    {{4, true}, 16, false, "normal inputs times 4"},
    {{1.0 / 16, false}, 16, true, "small positive inputs and other scalars"},
    {{1, true}, 1, false, "normal inputs"},
};

/// The kinds of obligation that are undecided.
std::set<FindingKind> open_kinds(const pipeline::Admission& admission) {
  std::set<FindingKind> kinds;
  for (const std::string& line : admission.undecided) {
    for (int kind = 0; kind <= static_cast<int>(FindingKind::Usage); ++kind) {
      if (line.find(text("{}: ", name(FindingKind(kind)))) != std::string::npos)
        kinds.insert(FindingKind(kind));
    }
  }
  return kinds;
}

void send(const Result& result) { std::cout << to_line(result) << std::flush; }

}  // namespace

Judge::Judge(Task task)
    : task_(std::move(task)),
      device_(runtime::device_named(task_.device,
                                    task_.target.empty() ? nullptr : &target_named(task_.target))) {
  original_ = std::make_unique<Kernel>(
      std::make_shared<pipeline::Source>(module_of(task_.source), task_.kernel, task_.given),
      task_.target.empty() ? nullptr : &target_named(task_.target));
  original_->admit(device_);
  target_ = &original_->target(device_);
  const Contract& contract = original_->contract();
  workload_ = {task_.dims, task_.scalars};
  for (const TensorParameter& tensor : contract.tensors) {
    std::optional<runtime::HostTensor>& input = workload_.tensors.emplace_back();
    const auto path = task_.inputs.find(tensor.name);
    if (path == task_.inputs.end()) continue;
    input = runtime::parse_npy(runtime::read_file(task_.root + path->second), path->second, tensor);
  }
  integers_ = original_->signature().integers(workload_.solved_call(original_->signature()));
  workload_.dims.assign(integers_.begin(), integers_.begin() + std::ssize(contract.dims));
  if (!device_.is_gpu()) return;
  const runtime::GpuProperties& gpu = runtime::Gpu::get(device_).properties();
  const double rate = target_->has_wgmma ? dense_flops_a_cycle : dense_flops_a_cycle * 0.7;
  peaks_ = {gpu.processors * rate * gpu.cycles_per_microsecond, gpu.memory_bytes_per_microsecond};
}

front::Module Judge::module_of(const std::string& source) const {
  return front::Module::from_text(task_.root + task_.path, source);
}

std::unique_ptr<Kernel> Judge::proved(const std::string& source, bool is_step) {
  const auto built =
      std::make_shared<pipeline::Source>(module_of(source), task_.kernel, task_.given);
  if (const auto finding = contract_difference(original_->contract(), built->kernel.contract))
    throw UserError(*finding);
  if (built->kernel.name != task_.kernel) {
    throw Rejection{Outcome::FallsBack, "its `pv.handles` is false for its own constants"};
  }
  // A step's fallback is the original, and need not be proved again.
  if (is_step) built->fallback = nullptr;
  auto kernel = std::make_unique<Kernel>(built, target_);
  const pipeline::Admission& admission = kernel->admit(device_);
  if (!std::ranges::includes(open_kinds(original_->admit(device_)), open_kinds(admission))) {
    throw Rejection{Outcome::Undecided, undecided_warning(task_.kernel, admission)};
  }
  return kernel;
}

std::list<Trial> Judge::trials_for(Kernel& candidate, const Job& job) {
  const runtime::Signature& signature = original_->signature();
  Random random(job.seed);
  std::list<Trial> trials;
  const size_t count = std::size(variations) - (job.is_final ? 0 : 1);
  for (const auto& [spread, multiple, varies_scalars, words] : std::span(variations).first(count)) {
    const ShapeLimits limits{device_.is_gpu() ? tested_elements : simulated_elements, multiple,
                             varies_scalars};
    if (auto small = smaller_workload(workload_, signature, limits, spread, random)) {
      trials.emplace_back(*original_, candidate, std::move(*small), device_, words);
    }
  }
  if (device_.is_gpu() || trials.empty()) {
    runtime::Workload full = workload_;
    runtime::draw_missing_inputs(full, signature, random.next());
    trials.emplace_front(*original_, candidate, std::move(full), device_,
                         task_.inputs.empty() ? "normal inputs" : "the given inputs");
  }
  return trials;
}

void Judge::test_and_time(Kernel& candidate, const Job& job, Result& result) {
  if (const auto reason = pipeline::reason_to_fall_back(candidate, workload_, device_)) {
    if (job.source != task_.source)
      throw Rejection{Outcome::FallsBack, "its fallback would run at this shape, since " + *reason};
  }
  std::list<Trial> trials = trials_for(candidate, job);
  if (job.source != task_.source && std::ranges::all_of(trials, [](Trial& each) {
        return each.reason_to_fall_back().has_value();
      })) {
    throw Rejection{Outcome::FallsBack,
                    "its fallback takes every shape that the simulator can test"};
  }
  {
    const Turn turn(device_);
    for (Trial& trial : trials) trial.run();
    std::vector<double> own;
    std::vector<double> original;
    for (int round = 0; device_.is_gpu() && round < (job.is_final ? final_rounds : 1); ++round) {
      if (job.is_final) original.push_back(trials.front().timed(*original_, burst_seconds));
      own.push_back(trials.front().timed(candidate, burst_seconds));
    }
    if (!own.empty()) result.microseconds = runtime::quantile(own, 0.5);
    if (!original.empty()) result.original_microseconds = runtime::quantile(original, 0.5);
  }
  for (const Trial& trial : trials) {
    if (const auto fault = trial.fault()) throw Rejection{Outcome::Wrong, *fault};
    for (const std::string& warning : trial.warnings()) {
      if (result.advice.find(warning) != std::string::npos) continue;
      result.advice += text("warning: {}\n", warning);
      if (warning.find("spill") != std::string::npos) result.symptoms.emplace_back("registers");
    }
  }
}

/// A call may also name a constant's new default, and must then get what the original gave for it.
void Judge::check_new_defaults(Kernel& candidate, uint64_t seed) {
  front::Constants values = task_.given;
  for (const ConstantParameter& own : candidate.contract().constants) {
    const auto& first = original_->contract().constants;
    const auto before = std::ranges::find(first, own.name, &ConstantParameter::name);
    if (before != first.end() && before->value != own.value) values[own.name] = own.value;
  }
  if (values == task_.given) return;
  Random random(seed);
  auto workload = smaller_workload(workload_, original_->signature(),
                                   {simulated_elements, 16, true}, {}, random);
  if (!workload) return;
  std::optional<Kernel> named;
  try {
    named
        .emplace(std::make_shared<pipeline::Source>(module_of(task_.source), task_.kernel, values),
                 target_)
        .admit({});
  } catch (const UserError&) {
    return;  // The original took no such call.
  }
  // On the simulator, since the original may be very slow to compile with such constants.
  Trial trial(*named, candidate, std::move(*workload), {},
              "normal inputs, against the original with the new defaults");
  trial.run();
  if (const auto fault = trial.fault()) throw Rejection{Outcome::Wrong, *fault};
}

void Judge::describe(Kernel& candidate, Result& result) const {
  const tile::Kernel& kernel = candidate.definition();
  const thread::Program program = lower(kernel, *target_, Variant::Aligned);
  const search::Estimate estimate = search::estimate(kernel, program.launch, *target_, integers_);
  if (!device_.is_gpu()) result.microseconds = estimate.microseconds;
  result.symptoms.emplace_back(estimate.bottleneck);
  for (const Finding& remark : advise(kernel, program, *target_)) {
    result.symptoms.push_back(remark.message.substr(0, remark.message.find(':')));
    result.advice += render(remark, "advice");
  }
  // Neither kernel does less than the task needs.
  const search::Demand own = search::demand_of(kernel, integers_);
  const search::Demand first = search::demand_of(original_->definition(), integers_);
  const search::Demand least{std::min(own.flops, first.flops), std::min(own.bytes, first.bytes)};
  result.roofline_microseconds = least.roofline_microseconds(peaks_);
}

void Judge::check_plausible(const Kernel& candidate, const Result& result) const {
  // Masks and gathers may leave an input unread, but every output is written, if only to L2.
  search::Demand demand{search::demand_of(candidate.definition(), integers_).flops};
  demand.bytes = search::output_bytes(candidate.contract(), integers_) -
                 static_cast<double>(runtime::Gpu::get(device_).properties().cache_bytes);
  const double least = demand.roofline_microseconds(peaks_);
  if (result.microseconds > least_share_of_roofline * least && result.microseconds > 0) return;
  throw Rejection{
      Outcome::Implausible,
      text("its time, {:.1f} us, is under the roofline of {:.1f} us", result.microseconds, least)};
}

Result Judge::judge(const Job& job) {
  Result result{job.id, Outcome::Passed};
  result.target = target_->name;
  if (device_.is_gpu()) result.card = runtime::Gpu::get(device_).properties().name;
  try {
    for (result.failed_step = 0; result.failed_step < std::ssize(job.steps); ++result.failed_step) {
      proved(job.steps[result.failed_step], true);
    }
    result.failed_step = -1;
    const std::unique_ptr<Kernel> candidate = proved(job.source, false);
    test_and_time(*candidate, job, result);
    if (job.is_final) check_new_defaults(*candidate, job.seed);
    describe(*candidate, result);
    if (device_.is_gpu()) check_plausible(*candidate, result);
    const pipeline::Admission& admission = candidate->admit(device_);
    if (admission.verdict != Verdict::Proved)
      result.message = undecided_warning(task_.kernel, admission);
  } catch (const Rejection& rejection) {
    result.outcome = rejection.outcome;
    result.message = rejection.message;
  } catch (const runtime::DeviceError&) {
    throw;
  } catch (const UserError& error) {
    result.outcome = outcome_of(error.finding());
    result.message = error.what();
  }
  return result;
}

int serve_jobs() {
  std::string task;
  std::getline(std::cin, task);
  std::optional<Judge> judge;
  for (std::string line; std::getline(std::cin, line);) {
    const Job job = parse_job(line);
    try {
      const Task parsed = parse_task(task);
      const TimeLimit limit(parsed.seconds_limit);
      if (!judge) judge.emplace(parsed);
      send(judge->judge(job));
    } catch (const std::exception& error) {
      const auto* fault = dynamic_cast<const UserError*>(&error);
      Result result{job.id,
                    fault != nullptr && !judge ? outcome_of(fault->finding()) : Outcome::Crashed,
                    error.what()};
      result.is_fatal = !judge;
      send(result);
      return 1;
    }
  }
  return 0;
}

}  // namespace pavo::validation

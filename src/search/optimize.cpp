#include "search/optimize.h"

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "pipeline/workspace.h"
#include "runtime/errors.h"
#include "runtime/timer.h"
#include "search/choices.h"
#include "search/compare.h"
#include "search/estimate.h"

namespace pavo::search {
namespace {

using pipeline::Kernel;
using runtime::Workload;

constexpr int64_t simulated_elements = 1 << 20;
constexpr double burst_seconds = 0.1;
constexpr size_t finalists = 3;
constexpr int final_rounds = 3;
/// A gain smaller than this is within the noise, and not worth an edit.
constexpr double least_gain = 0.01;

int64_t element_count(Workload& workload, const runtime::Signature& signature) {
  const runtime::Call call = workload.solved_call(signature);
  int64_t total = 0;
  for (int i = 0; i < call.tensors.size(); ++i) {
    const DType dtype = signature.contract().tensors[i].dtype;
    total += runtime::TensorView::dense(dtype, signature.shape_of(call, i), false).element_count();
  }
  return total;
}

/// Caps the dims at ever smaller values, ragged and round in turn, until the simulator is quick
/// and `requires` holds. If none does, the shape stays.
Workload shrunk(Workload full, const runtime::Signature& signature) {
  if (element_count(full, signature) <= simulated_elements) return full;
  for (const int64_t cap : {520, 512, 264, 256, 200, 136, 128, 72, 64, 40, 32, 16, 8, 4, 2, 1}) {
    Workload small = full;
    for (auto& [name, value] : small.dims) value = std::min(value, cap);
    try {
      if (element_count(small, signature) <= simulated_elements) return small;
    } catch (const UserError&) {
      // The contract does not admit this shape; try the next.
    }
  }
  return full;
}

class Search {
 public:
  explicit Search(const Request& request) : request_(request), original_(build(request.fixed)) {
    const runtime::Signature& signature = original_->signature();
    workload_ = request.workload;
    integers_ = signature.integers(workload_.solved_call(signature));
    verdict_ = original_->admit(request.device).verdict;
    if (request.device.is_gpu()) {
      timer_.emplace(runtime::Gpu::get(request.device.index));
    } else {
      workload_ = shrunk(workload_, signature);
    }
    runtime::draw_missing_inputs(workload_, signature, request.seed);
    workspace_.emplace(*original_, workload_, request.device, pipeline::Console{});
    expected_ = outputs_of(*original_);
  }

  Outcome run() {
    const std::vector<front::Constants> choices =
        enumerate_choices(original_->contract(), request_.fixed);
    entries_.push_back({{choices[0], time(*original_)}, original_});
    report(entries_[0].candidate);
    size_t tried = 1;
    for (; tried < choices.size() && seconds() < request_.budget_seconds; ++tried) {
      report(consider(choices[tried]));
    }
    if (timer_ && entries_.size() > 1) race();

    const Candidate& original = entries_[0].candidate;
    const Candidate& best = std::min_element(entries_.begin(), entries_.end(), faster)->candidate;
    const bool gains = *best.microseconds < (1 - least_gain) * *original.microseconds;
    return {original, gains ? best : original, tried, choices.size() - tried, workload_.dims};
  }

 private:
  struct Entry {
    Candidate candidate;
    std::shared_ptr<Kernel> kernel;
  };
  using Outputs = std::vector<std::pair<std::string, runtime::HostTensor>>;

  static bool faster(const Entry& a, const Entry& b) {
    return *a.candidate.microseconds < *b.candidate.microseconds;
  }

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  void report(const Candidate& candidate) const {
    if (request_.progress) request_.progress(candidate);
  }

  std::shared_ptr<Kernel> build(const front::Constants& constants) const {
    return std::make_shared<Kernel>(
        std::make_shared<pipeline::Source>(request_.module, request_.kernel, constants),
        request_.target);
  }

  Outputs outputs_of(Kernel& kernel) {
    workspace_->reset();
    workspace_->launch(kernel);
    workspace_->finish();
    Outputs outputs;
    for (int i = 0; i < kernel.contract().tensors.size(); ++i) {
      const TensorParameter& tensor = kernel.contract().tensors[i];
      if (tensor.access != Access::In) outputs.emplace_back(tensor.name, workspace_->fetch(i));
    }
    return outputs;
  }

  double time(Kernel& kernel) {
    if (timer_) {
      return runtime::quantile(timer_->burst([&] { workspace_->launch(kernel); }, burst_seconds),
                               0.5);
    }
    return estimate_microseconds(kernel.definition(), kernel.admit(request_.device).launches[0],
                                 kernel.target(request_.device), integers_);
  }

  std::optional<std::string> objection(Kernel& kernel) {
    if (!same_contract(original_->contract(), kernel.contract())) return "it changes the contract";
    const pipeline::Admission& admission = kernel.admit(request_.device);
    if (admission.verdict > verdict_) return "undecided: " + admission.undecided.front();
    const Outputs outputs = outputs_of(kernel);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto difference = first_difference(expected_[i].second, outputs[i].second,
                                               tolerance_for(kernel.contract()));
      if (difference) return text("wrong output: {}{}", outputs[i].first, *difference);
    }
    return std::nullopt;
  }

  Candidate consider(const front::Constants& constants) {
    try {
      const std::shared_ptr<Kernel> kernel = build(constants);
      if (const auto reason = objection(*kernel)) return {constants, std::nullopt, *reason};
      return entries_.emplace_back(Entry{{constants, time(*kernel)}, kernel}).candidate;
    } catch (const runtime::DeviceError&) {
      throw;  // A fault on the GPU spoils the context for every later candidate.
    } catch (const UserError& error) {
      const Finding& finding = error.finding();
      return {constants, std::nullopt, text("{}: {}", name(finding.kind), finding.message)};
    }
  }

  /// Keeps the original and the best few, and times them in turns, since the clock drifts.
  void race() {
    std::sort(entries_.begin() + 1, entries_.end(), faster);
    entries_.resize(std::min(entries_.size(), 1 + finalists));
    std::vector<std::vector<double>> times(entries_.size());
    for (int round = 0; round < final_rounds; ++round) {
      for (size_t i = 0; i < entries_.size(); ++i) times[i].push_back(time(*entries_[i].kernel));
      if (seconds() >= request_.budget_seconds) break;
    }
    for (size_t i = 0; i < entries_.size(); ++i) {
      entries_[i].candidate.microseconds = runtime::quantile(times[i], 0.5);
    }
  }

  const Request& request_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::shared_ptr<Kernel> original_;
  Verdict verdict_ = Verdict::Proved;
  NamedIntegers integers_;
  Workload workload_;
  std::optional<pipeline::Workspace> workspace_;
  std::optional<runtime::Timer> timer_;
  Outputs expected_;
  std::vector<Entry> entries_;  ///< The original first.
};

}  // namespace

Outcome optimize(const Request& request) { return Search(request).run(); }

}  // namespace pavo::search

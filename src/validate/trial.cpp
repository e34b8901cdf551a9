#include "validate/trial.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/timer.h"
#include "validate/compare.h"

namespace pavo::validation {

Trial::Trial(pipeline::Kernel& original, pipeline::Kernel& candidate, runtime::Workload workload,
             runtime::Device device, std::string inputs)
    : original_(original),
      candidate_(candidate),
      workload_(std::move(workload)),
      device_(device),
      inputs_(std::move(inputs)),
      workspace_(original, workload_, device,
                 {.warn = [this](const std::string& line) { warnings_.push_back(line); }}) {
  workspace_.prepare(original_);
  warnings_.clear();
  workspace_.prepare(candidate_);
  assembled_ = warnings_;
}

Tensors Trial::fetch(bool with_inputs) const {
  workspace_.finish();
  Tensors tensors;
  for (const TensorParameter& tensor : original_.contract().tensors) {
    const int index = static_cast<int>(tensors.size());
    tensors.emplace_back();
    if (with_inputs || tensor.access != Access::In) tensors.back() = workspace_.fetch(index);
  }
  return tensors;
}

void Trial::run() {
  workspace_.fill();
  workspace_.launch(original_);
  expected_ = fetch(false);
  workspace_.reset();
  workspace_.launch(candidate_);
  first_ = fetch(true);
}

double Trial::timed(pipeline::Kernel& kernel, double seconds) {
  const runtime::Timer timer(runtime::Gpu::get(device_));
  const auto launch = [&] { workspace_.launch(kernel); };
  // The clock takes a while to follow the load.
  timer.burst(launch, seconds / 2);
  workspace_.reset();
  const std::vector<double> times = timer.burst(launch, seconds);
  if (&kernel == &candidate_) {
    // An update in place has piled up, so it is checked on one more launch.
    if (std::ranges::count(kernel.contract().tensors, Access::InOut, &TensorParameter::access) >
        0) {
      workspace_.reset();
      workspace_.launch(kernel);
    }
    while_timed_ = fetch(false);
  }
  return runtime::quantile(times, 0.5);
}

std::optional<std::string> Trial::fault() const {
  const Contract& contract = original_.contract();
  const std::string shape = join(
      workload_.dims, " ", [](const auto& dim) { return text("{}={}", dim.first, dim.second); });
  for (size_t i = 0; i < contract.tensors.size(); ++i) {
    const std::string& name = contract.tensors[i].name;
    if (contract.tensors[i].access == Access::In) {
      if (first_[i]->bytes != workload_.tensors[i]->bytes)
        return text("it changed the input `{}` at {}", name, shape);
      continue;
    }
    for (const Tensors* left : {&first_, &while_timed_}) {
      if (left->empty() || (left == &while_timed_ && while_timed_[i]->bytes == first_[i]->bytes))
        continue;
      if (const auto how = difference(*expected_[i], *(*left)[i], tolerance_for(contract))) {
        return text("wrong output{}: {}{}, at {} on {}", left == &first_ ? "" : " while timed",
                    name, *how, shape, inputs_);
      }
    }
  }
  return std::nullopt;
}

}  // namespace pavo::validation

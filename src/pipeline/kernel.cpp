#include "pipeline/kernel.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "emit/device_code.h"
#include "pipeline/launches.h"
#include "runtime/files.h"
#include "runtime/gpu_function.h"
#include "runtime/requirements.h"
#include "sim/simulate.h"

namespace pavo::pipeline {
namespace {

using runtime::Call;
using runtime::TensorView;

/// An undecided kernel is checked at a launch's own shape if its tensors have no more elements.
constexpr int64_t small_launch_elements = 1 << 16;

bool is_small(const Call& call) {
  int64_t elements = 0;
  for (const auto& tensor : call.tensors) elements += tensor->element_count();
  return elements <= small_launch_elements;
}

sim::Arguments simulator_arguments(const Contract& contract, const Call& call) {
  sim::Arguments arguments{.scalars = call.scalars};
  arguments.dims.assign(call.slots.begin(), call.slots.begin() + std::ssize(contract.dims));
  for (const auto& tensor : call.tensors) {
    arguments.tensors.push_back(
        {tensor->data,
         {tensor->shape.begin(), tensor->shape.begin() + tensor->rank},
         {tensor->strides.begin(), tensor->strides.begin() + tensor->rank}});
  }
  return arguments;
}

}  // namespace

/// What the kernel keeps for one device.
struct Kernel::Backend {
  runtime::Device device;
  runtime::Gpu* gpu = nullptr;
  Compilation& compilation;
  const Admission& admission;
  std::vector<runtime::Plan> plans;  ///< One for each of `variants`.

  std::array<std::optional<runtime::GpuFunction>, variants.size()> functions;
  std::set<NamedIntegers> checked_shapes;
  bool warned_undecided = false;

  const runtime::Plan& plan(Variant variant) const { return plans[static_cast<size_t>(variant)]; }
};

const Target* target_from_environment() {
  const std::string_view name = runtime::environment("PAVO_TARGET");
  return name.empty() ? nullptr : &target_named(name);
}

Kernel::Kernel(std::shared_ptr<const Source> source, const Target* target)
    : source_(std::move(source)), chosen_target_(target), signature_(source_->kernel.contract) {
  if (source_->fallback) fallback_ = std::make_unique<Kernel>(source_->fallback, target);
  if (!source_->launches.empty()) launches_ = std::make_unique<Launches>(*source_, target);
}

Kernel::~Kernel() = default;

const Admission& Kernel::admit(runtime::Device device) {
  if (launches_) return launches_->admit(device);
  const Admission& own = resident(device).backend(device).admission;
  if (!fallback_) return own;
  const Admission& other = fallback_->admit(device);
  return other.verdict > own.verdict ? other : own;
}

const Target& Kernel::target(runtime::Device device) {
  if (launches_) return target_of(device);
  return resident(device).backend(device).compilation.target();
}

const Target& Kernel::target_of(runtime::Device device) const {
  if (!device.is_gpu()) return chosen_target_ != nullptr ? *chosen_target_ : default_target();
  return runtime::target_for(runtime::Gpu::get(device).properties(), chosen_target_);
}

Kernel& Kernel::resident(runtime::Device device) {
  if (!fallback_) return *this;
  const Target& target = target_of(device);
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = falls_back_.try_emplace(&target);
  if (is_new) entry->second = falls_back_on(definition(), target);
  return entry->second ? *fallback_ : *this;
}

Kernel::Backend& Kernel::backend(runtime::Device device) {
  const std::lock_guard lock(mutex_);
  for (const auto& existing : backends_) {
    if (existing->device == device) return *existing;
  }
  runtime::Gpu* gpu = device.is_gpu() ? &runtime::Gpu::get(device) : nullptr;
  const Target& target = target_of(device);
  Compilation& compilation = compilations_.try_emplace(&target, source_, target).first->second;
  auto made = std::make_unique<Backend>(Backend{device, gpu, compilation, compilation.admit()});
  for (const Launch& launch : made->admission.launches)
    made->plans.emplace_back(signature_, launch);
  return *backends_.emplace_back(std::move(made));
}

int64_t Kernel::row_length(runtime::Device device, int tensor, const std::vector<int64_t>& shape) {
  if (launches_) return launches_->row_length(device, tensor, shape);
  if (fallback_) return fallback_->row_length(device, tensor, shape);
  if (shape.empty()) return 1;
  if (!backend(device).plan(Variant::General).needs_padding(tensor)) return shape.back();
  return runtime::padded_row_length(contract().tensors[tensor].dtype, shape.back());
}

void Kernel::launch(Call& call, Host& host) {
  signature().solve(call);
  if (launches_) {
    launches_->admit(call.device);
    allocate_outputs(call, host);
    signature_.check_memory(call);
    check_contents(call);
    if (!runtime::every_output_is_empty(contract(), call))
      launches_->launch(call, signature_, host);
    return;
  }
  if (fallback_) {
    fallback_->allocate_outputs(call, host);
    if (const auto reason = reason_to_fall_back(call, host)) {
      fallback_->launch(call, host);
      return warn_of_fallback(definition().name, *reason, host);
    }
  }
  if (!source_->stands_in_for.empty()) {
    warn_of_fallback(source_->stands_in_for,
                     "its `pv.handles` is false for these constants or generics", host);
  }
  Backend& device = backend(call.device);
  allocate_outputs(call, host);
  const Variant variant = check_guards(call, device, host);
  check_contents(call);
  run(call, device, variant, host);
}

void Kernel::warn_of_fallback(const std::string& kernel, const std::string& reason, Host& host) {
  if (!warned_of_fallback_.exchange(true))
    host.warn(text("`{}`: the fallback runs, since {}", kernel, reason));
}

std::optional<std::string> Kernel::reason_to_fall_back(Call& call, Host& host) {
  if (!fallback_) return std::nullopt;
  if (&resident(call.device) != this) {
    return text("it needs more than {} has", target_of(call.device).name);
  }
  Backend& device = backend(call.device);
  try {
    signature_.solve(call);
    check_guards(call, device, host);
  } catch (const UserError& error) {
    return error.finding().message;
  }
  return std::nullopt;
}

void Kernel::prepare(Call& call, Host& host) {
  expect(!launches_, "only a kernel can be prepared");
  signature().solve(call);
  if (reason_to_fall_back(call, host)) return fallback_->prepare(call, host);
  Backend& device = backend(call.device);
  const Variant variant = check_guards(call, device, host);
  if (device.gpu != nullptr) load(device, variant, host);
}

void Kernel::allocate_outputs(Call& call, Host& host) {
  for (int i = 0; i < call.tensors.size(); ++i) {
    if (call.tensors[i]) continue;
    const std::vector<int64_t> shape = signature_.shape_of(call, i);
    call.tensors[i] = host.allocate(i, shape, row_length(call.device, i, shape));
    const TensorView& made = *call.tensors[i];
    expect(made.device == call.device && made.dtype == contract().tensors[i].dtype &&
               std::equal(shape.begin(), shape.end(), made.extents().begin(), made.extents().end()),
           "an output was not allocated as asked");
  }
}

Variant Kernel::check_guards(Call& call, Backend& device, Host& host) const {
  signature_.check_memory(call);
  // Outputs are allocated as the fallback wants them, so they may have no padding.
  return choose_variant(call, device,
                        [&](int tensor) { return !fallback_ && host.owns_padding(tensor); });
}

Variant Kernel::choose_variant(const Call& call, const Backend& device,
                               const std::function<bool(int)>& owns_padding) const {
  return variants.at(runtime::choose_plan(device.plans, call, owns_padding));
}

void Kernel::run(const Call& call, Backend& device, Variant variant, Host& host) {
  // A later launch relies on a guarantee even if this one has nothing to write.
  const bool is_idle = runtime::every_output_is_empty(contract(), call);
  if (is_idle && contract().guarantees.empty()) return;
  if (device.admission.verdict != Verdict::Proved) check_undecided(call, device, host);
  if (is_idle) return;
  if (device.gpu != nullptr) {
    load(device, variant, host).launch(call);
  } else {
    run_on_simulator(call, device, variant, host);
  }
}

void Kernel::check_contents(const Call& call) const {
  const std::vector<Requirement>& requirements = signature_.content_requirements();
  if (requirements.empty()) return;
  std::vector<std::optional<TensorView>> views;
  std::vector<std::vector<char>> copies;
  if (!call.device.is_gpu()) {
    views = call.tensors;
  } else {
    // While a graph is captured nothing has run yet, so there are no contents to read.
    if (runtime::environment("PAVO_CHECK_INPUTS") != "1") return;
    const runtime::Gpu& gpu = runtime::Gpu::get(call.device);
    if (gpu.is_capturing(call.stream)) return;
    views.resize(call.tensors.size());
    for (const int tensor : runtime::tensors_read(requirements, contract())) {
      TensorView& view = views[tensor].emplace(*call.tensors[tensor]);
      const runtime::ByteRange range = runtime::byte_range(view);
      std::vector<char>& copy = copies.emplace_back(range.end - range.begin);
      gpu.download(copy.data(), view.data + range.begin, copy.size(), call.stream);
      view.data = copy.data() - range.begin;
    }
  }
  for (const Requirement& requirement : requirements) {
    runtime::check_requirement(requirement, contract(), signature_.integers(call), views);
  }
}

void Kernel::check_undecided(const Call& call, Backend& backend, Host& host) {
  std::unique_lock lock(mutex_);
  if (is_small(call)) {
    NamedIntegers shape = signature_.integers(call);
    if (backend.checked_shapes.contains(shape)) return;
    const bool proved = backend.compilation.admit_shape(shape);
    backend.checked_shapes.insert(std::move(shape));
    if (proved) return;
  }
  if (std::exchange(backend.warned_undecided, true)) return;
  lock.unlock();
  host.warn(undecided_warning(definition().name, backend.admission));
}

runtime::GpuFunction& Kernel::load(Backend& backend, Variant variant, Host& host) {
  std::optional<runtime::GpuFunction>& function = backend.functions[static_cast<size_t>(variant)];
  std::vector<std::string> warnings;
  if (const std::lock_guard lock(mutex_); !function) {
    runtime::DeviceCode code =
        backend.compilation.device_code(variant, true, backend.gpu->driver().version / 1000);
    function.emplace(*backend.gpu, backend.compilation.target(), backend.plan(variant), code,
                     entry_name(definition().name));
    warnings = std::move(code.warnings);
  }
  for (const std::string& warning : warnings) {
    host.warn(text("`{}`: {}", definition().name, warning));
  }
  return *function;
}

void Kernel::run_on_simulator(const Call& call, Backend& backend, Variant variant, Host& host) {
  std::unique_lock lock(mutex_);
  const thread::Program& program = backend.compilation.program(variant);
  lock.unlock();
  if (backend.plan(variant).work(call) <= 0) return;
  const sim::Options options{.print = [&host](const std::string& line) { host.print(line); }};
  const sim::Result result =
      sim::simulate(definition(), program, simulator_arguments(contract(), call), options);
  if (result.finding) throw UserError(*result.finding);
  expect(!result.gave_up, "the simulator gave up on a run without a limit");
}

}  // namespace pavo::pipeline

// The code of every exported object: the same guards and launches as a call from Python has.
//
// The build links this with the runtime into one relocatable file. `pavo export` fills in that
// file's section `.pavo_bundle`, and renames its one global symbol.
#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "base/text.h"
#include "launcher/bundle.h"
#include "launcher/interface.h"
#include "runtime/errors.h"
#include "runtime/gpu_function.h"
#include "runtime/scratch.h"

// The bundle's size, and then its bytes.
asm(".pushsection .pavo_bundle, \"a\"\n.balign 8\npavo_bundle: .quad 0\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char pavo_bundle[];

namespace pavo::launcher {
namespace {

using runtime::Call;
using runtime::TensorView;

static_assert(std::extent_v<decltype(PavoTensor::shape)> == runtime::max_rank);

TensorView view_of(const PavoTensor& tensor, const TensorParameter& parameter,
                   runtime::Device device) {
  if (tensor.rank != std::ssize(parameter.shape)) runtime::refuse_rank(parameter, tensor.rank);
  const std::span shape(tensor.shape, tensor.rank);
  const std::span strides(tensor.strides, tensor.rank);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
    runtime::refuse(
        text("`{}` has a negative extent: its shape is ({})", parameter.name, join(shape)));
  TensorView view = TensorView::dense(parameter.dtype, shape, false);
  if (std::ranges::count(strides, 0) < tensor.rank)
    std::ranges::copy(strides, view.strides.begin());
  view.data = static_cast<char*>(const_cast<void*>(tensor.data));
  view.device = device;
  return view;
}

class Kernel {
 public:
  Kernel(const Bundle::Kernel& kernel, const Target& target)
      : kernel_(kernel), target_(target), signature_(kernel.contract) {
    for (const Bundle::Variant& variant : kernel.variants)
      plans_.emplace_back(signature_, variant.launch);
  }

  const runtime::Signature& signature() const { return signature_; }

  /// Tensors from the `callers`th on are scratch, whose rows are padded.
  size_t choose(const Call& call, size_t callers) const {
    return runtime::choose_plan(plans_, call, [&](size_t tensor) { return tensor >= callers; });
  }

  void launch(const Call& call, size_t variant) {
    if (runtime::every_output_is_empty(kernel_.contract, call)) return;
    runtime::Gpu& gpu = runtime::Gpu::get(call.device);
    std::unique_lock lock(mutex_);
    const runtime::GpuFunction& function =
        functions_
            .try_emplace({call.device.index, variant}, gpu, target_, plans_[variant],
                         kernel_.variants[variant].code, kernel_.entry)
            .first->second;
    lock.unlock();
    function.launch(call);
  }

 private:
  const Bundle::Kernel& kernel_;
  const Target& target_;
  runtime::Signature signature_;
  std::vector<runtime::Plan> plans_;
  std::mutex mutex_;
  std::map<std::pair<int, size_t>, runtime::GpuFunction> functions_;  ///< By device and variant.
};

class Launcher {
 public:
  explicit Launcher(Bundle bundle)
      : bundle_(std::move(bundle)),
        target_(target_named(bundle_.target)),
        signature_(bundle_.contract()) {
    for (const Bundle::Kernel& kernel : bundle_.kernels) kernels_.emplace_back(kernel, target_);
    if (bundle_.program) scratch_.emplace(kernels_.front().signature());
  }

  void launch(const PavoTensor* tensors, const PavoScalar* scalars, PavoLaunch& launch) {
    using Kind = runtime::Device::Kind;
    const runtime::Device device{target_.vendor == Vendor::Amd ? Kind::Hip : Kind::Cuda,
                                 launch.device};
    Call call{.stream = launch.stream, .device = device};
    const Contract& contract = signature_.contract();
    for (size_t i = 0; i < contract.tensors.size(); ++i)
      call.tensors.emplace_back(view_of(tensors[i], contract.tensors[i], device));
    for (size_t i = 0; i < contract.scalars.size(); ++i)
      call.scalars.push_back({scalars[i].integer, scalars[i].real});
    signature_.solve(call);
    signature_.check_memory(call);
    launch.scratch_needed = 0;
    const runtime::GpuProperties& gpu = runtime::Gpu::get(device).properties();
    if (!runs_on(target_, gpu)) {
      throw runtime::DeviceError(text("code for {} does not run on {}", target_.name, gpu.name),
                                 "export it with another --target");
    }
    if (runtime::every_output_is_empty(contract, call)) return;
    scratch_ ? launch_program(call, *scratch_, launch) : launch_kernel(call);
  }

 private:
  void launch_kernel(const Call& call) {
    for (Kernel& kernel : kernels_) {
      Call own = call;
      size_t variant = 0;
      try {
        kernel.signature().solve(own);
        kernel.signature().check_memory(own);
        variant = kernel.choose(own, own.tensors.size());
      } catch (const UserError&) {
        if (&kernel == &kernels_.back()) throw;
        continue;
      }
      return kernel.launch(own, variant);
    }
  }

  /// No launch is queued until all have passed their guards.
  void launch_program(const Call& call, const runtime::Scratch& scratch, PavoLaunch& launch) {
    const Call whole = scratch.added_to(call, signature_.contract(), [&](int64_t bytes) {
      launch.scratch_needed = bytes;
      if (launch.scratch_bytes < bytes) {
        runtime::refuse(text("this call needs {} bytes of scratch, but was given {}", bytes,
                             launch.scratch_bytes));
      }
      return static_cast<char*>(launch.scratch);
    });
    std::vector<size_t> variants;
    for (const Kernel& kernel : kernels_)
      variants.push_back(kernel.choose(whole, call.tensors.size()));
    for (size_t step = 0; step < kernels_.size(); ++step)
      kernels_[step].launch(whole, variants[step]);
  }

  Bundle bundle_;
  const Target& target_;
  runtime::Signature signature_;
  std::deque<Kernel> kernels_;
  std::optional<runtime::Scratch> scratch_;
};

Bundle own_bundle() {
  uint64_t size = 0;
  std::memcpy(&size, pavo_bundle, sizeof size);
  return decode({pavo_bundle + sizeof size, size});
}

}  // namespace
}  // namespace pavo::launcher

extern "C" const char* pavo_launch_exported(const PavoTensor* tensors, const PavoScalar* scalars,
                                            PavoLaunch* launch) {
  thread_local std::string message;
  try {
    // Never destroyed, since a thread may launch while the process exits.
    static auto* const launcher = new pavo::launcher::Launcher(pavo::launcher::own_bundle());
    PavoLaunch defaults{};
    launcher->launch(tensors, scalars, launch != nullptr ? *launch : defaults);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

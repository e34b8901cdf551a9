// `pavo run` and `pavo bench`.
#include <cmath>
#include <filesystem>
#include <list>

#include "base/text.h"
#include "cli/setup.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/npy.h"
#include "runtime/timer.h"

namespace pavo::cli {
namespace {

namespace fs = std::filesystem;

struct Destination {
  Destination(int tensor, const std::string& path) : tensor(tensor), path(path), file(path) {}
  int tensor;
  std::string path;
  runtime::PendingFile file;
};

std::string summary(const std::string& tensor_name, const runtime::HostTensor& tensor) {
  double least = INFINITY;
  double most = -INFINITY;
  double sum = 0;
  int64_t finite = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i);
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    ++finite;
  }
  std::string line = text("{}: {}[{}]", tensor_name, name(tensor.dtype), join(tensor.shape));
  if (finite > 0) {
    line += text(", min {:g}, mean {:g}, max {:g}", least, sum / static_cast<double>(finite), most);
  }
  if (finite < tensor.size()) line += text(", {} not finite", tensor.size() - finite);
  return line + "\n";
}

}  // namespace

int run(const Options& options) {
  Setup setup(options);
  const Contract& contract = setup.kernel.contract();
  std::list<Destination> destinations;
  for (const auto& [name, path] : split_assignments(options.outputs, "--output")) {
    if (path.empty()) runtime::refuse(text("--output names no file for `{}`", name));
    protect_sources(setup.module, path);
    for (const Destination& earlier : destinations) {
      if (fs::absolute(earlier.path).lexically_normal() != fs::absolute(path).lexically_normal())
        continue;
      runtime::refuse(text("--output names the file `{}` twice", path));
    }
    destinations.emplace_back(tensor_named(contract, name, "--output"), path);
  }
  setup.draw_inputs(options.seed);

  pipeline::Workspace workspace(setup.kernel, setup.workload, setup.device, terminal());
  workspace.fill();
  workspace.launch(setup.kernel);
  workspace.finish();
  for (Destination& each : destinations) each.file.write(to_npy(workspace.fetch(each.tensor)));
  for (Destination& each : destinations) each.file.commit();

  print(setup.title() + "\n");
  for (int i = 0; i < contract.tensors.size(); ++i) {
    if (contract.tensors[i].access == Access::In) continue;
    print(summary(contract.tensors[i].name, workspace.fetch(i)));
  }
  return 0;
}

int bench(const Options& options) {
  constexpr double warm_up_seconds = 0.3;
  constexpr double burst_seconds = 0.5;
  Options on_gpu = options;
  if (options.device == "auto") on_gpu.device = "gpu";
  Setup setup(on_gpu);
  if (!setup.device.is_gpu()) {
    runtime::refuse("`pavo bench` needs a GPU", "the simulator's speed says nothing of a kernel's");
  }
  setup.draw_inputs(options.seed);

  pipeline::Workspace workspace(setup.kernel, setup.workload, setup.device, terminal());
  workspace.fill();
  const runtime::Timer timer(runtime::Gpu::get(setup.device));
  const auto launch = [&] { workspace.launch(setup.kernel); };
  timer.burst(launch, warm_up_seconds);
  const std::vector<double> times = timer.burst(launch, burst_seconds);
  const double median = runtime::quantile(times, 0.5);
  print(text("{}\n{:.1f} us (quartiles {:.1f} and {:.1f}; {} launches, L2 flushed before each)\n",
             setup.title(), median, runtime::quantile(times, 0.25), runtime::quantile(times, 0.75),
             times.size()));
  print(text("{:.0f} GB/s, counting each tensor once\n",
             static_cast<double>(workspace.bytes()) / median / 1000));
  return 0;
}

}  // namespace pavo::cli

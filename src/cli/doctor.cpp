// `pavo doctor`: what this machine has, and whether a small kernel really runs on each device.
#include <functional>

#include "base/text.h"
#include "cli/setup.h"
#include "pipeline/identity.h"
#include "runtime/errors.h"

namespace pavo::cli {
namespace {

constexpr const char* sample_source = R"(import pavo as pv

N = pv.dims("N")


@pv.kernel(warps=1)
def double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 128)):
        pv.store(y.tile((i * 128,), (128,)), pv.load(x.tile((i * 128,), (128,))) * 2.0)
)";

std::string try_sample(runtime::Device device, const Options& options) {
  const front::Module module = front::Module::from_text("doctor.py", sample_source);
  pipeline::Kernel kernel(std::make_shared<pipeline::Source>(module, "double", front::Constants{}),
                          chosen_target(options));
  runtime::Workload workload{.dims = {{"N", 300}}};
  runtime::draw_missing_inputs(workload, kernel.signature(), 0);
  pipeline::Workspace workspace(kernel, workload, device, terminal());
  workspace.fill();
  workspace.launch(kernel);
  const runtime::HostTensor result = workspace.fetch(1);
  for (int64_t i = 0; i < result.size(); ++i) {
    if (result.at(i) != 2 * workload.tensors[0]->at(i)) {
      throw runtime::DeviceError(text("a sample kernel gave a wrong element {}", i));
    }
  }
  return text("a sample kernel was {} for {} and ran right", name(kernel.admit(device).verdict),
              kernel.target(device).name);
}

/// Prints what `probe` returns, or the error that it throws. Returns whether it returned.
bool report(const std::string& subject, const std::function<std::string()>& probe) {
  try {
    print(text("{:<10} {}\n", subject, probe()));
    return true;
  } catch (const UserError& error) {
    print(text("{:<10} {}\n", subject, error.finding().message));
    if (!error.finding().hint.empty()) print(text("{:<10} hint: {}\n", "", error.finding().hint));
    return false;
  }
}

std::string describe_cache() {
  const runtime::Cache cache = runtime::Cache::from_environment();
  if (cache.limit() == 0) return "nothing is stored, since PAVO_CACHE_SIZE is 0";
  if (cache.store("doctor", "") && cache.load("doctor"))
    return text("{}, at most {:.5g} MiB", cache.folder(), cache.limit() / 0x1p20);
  runtime::refuse(
      text("`{}` cannot be written, so every process compiles afresh", cache.folder()),
      "set PAVO_CACHE_DIR to a folder that can, and see that PAVO_CACHE_SIZE leaves room");
}

}  // namespace

int doctor(const Options& options) {
  report("pavo", [] {
    return text("{}, build {}", pipeline::version(), pipeline::build_identity().substr(0, 12));
  });
  report("cache", describe_cache);
  std::vector<runtime::Device> gpus;
  const auto add_gpus = [&](runtime::Device::Kind kind, int count) {
    for (int index = 0; index < count; ++index) gpus.push_back({kind, index});
  };
  int newest_major = runtime::Nvrtc::newest_known_major;
  report("driver", [&] {
    const runtime::cuda::Driver& driver = runtime::cuda::Driver::get();
    add_gpus(runtime::Device::Kind::Cuda, driver.device_count);
    newest_major = driver.version / 1000;
    return text("CUDA {}.{}, {} GPU(s)", newest_major, driver.version % 1000 / 10,
                driver.device_count);
  });
  report("nvrtc", [&] {
    const runtime::Nvrtc nvrtc = runtime::Nvrtc::find(newest_major);
    return text("{} at {}", nvrtc.version(), nvrtc.path());
  });
  report("hip", [&] {
    const runtime::cuda::Driver& driver = runtime::cuda::Driver::get(Vendor::Amd);
    add_gpus(runtime::Device::Kind::Hip, driver.device_count);
    return text("HIP {}.{}, {} GPU(s)", driver.version / 1000, driver.version % 1000,
                driver.device_count);
  });
  report("clang", [] {
    const runtime::AmdTools tools = runtime::AmdTools::find();
    return text("{} at {}", tools.version(), tools.path());
  });
  bool healthy = report("simulator", [&] { return try_sample({}, options); });
  for (const runtime::Device device : gpus) {
    healthy &= report(to_string(device), [&] {
      return runtime::GpuProperties::of(device).name + ": " + try_sample(device, options);
    });
  }
  return healthy ? 0 : 1;
}

}  // namespace pavo::cli

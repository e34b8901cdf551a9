#include "runtime/gpu_function.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/tensor_map.h"
#include "target/dependent_launch.h"

namespace pavo::runtime {
namespace {

/// The driver copies a launch's arguments before it returns, so each thread reuses one set.
struct Arguments {
  std::vector<cuda::TensorMap> maps;
  std::vector<uint64_t> values;
  std::vector<void*> pointers;
};

// Not inlined, or the compiler finds the thread's storage again at every use.
[[gnu::noinline]] Arguments& arguments_for(const Launch& launch) {
  thread_local Arguments arguments;
  arguments.maps.resize(launch.tensor_maps.size());
  arguments.values.resize(launch.arguments.size());
  arguments.pointers.resize(launch.arguments.size());
  return arguments;
}

}  // namespace

GpuFunction::GpuFunction(Gpu& gpu, const Target& target, const Plan& plan, const DeviceCode& code,
                         const std::string& entry_name)
    : gpu_(gpu), plan_(plan), most_blocks_(target.max_blocks(plan.launch().threads)) {
  const cuda::Driver& driver = gpu.driver();
  const GpuProperties& chip = gpu.properties();
  const Launch& launch = plan.launch();
  if (launch.shared_bytes > chip.max_shared_bytes) {
    throw UserError(FindingKind::Resource, {},
                    text("the kernel needs {} bytes of shared memory, but a block on {} has {}",
                         launch.shared_bytes, chip.name, chip.max_shared_bytes),
                    "use smaller tiles or fewer stages");
  }
  // A cubin serves one generation of chips. For a later one the driver assembles the PTX.
  const bool native = chip.compute_capability / 10 == target.compute_capability / 10;
  // Older drivers cannot capture an early start in a graph.
  starts_early_ = starts_early(target) && driver.version >= 12030;
  const Gpu::Setup setup(gpu);
  cuda::Handle module = nullptr;
  driver.check(driver.load_module(&module, (native ? code.binary : code.assembly).c_str()),
               "load the kernel");
  driver.check(driver.module_function(&function_, module, entry_name.c_str()), "find the kernel");
  // AMD's code objects declare their shared memory themselves.
  if (target.vendor == Vendor::Nvidia) {
    dynamic_bytes_ = static_cast<int>(launch.shared_bytes);
    driver.check(driver.set_function_attribute(
                     function_, cuda::FunctionAttribute::MaxDynamicSharedBytes, dynamic_bytes_),
                 "reserve shared memory");
  }
  if (launch.persistent) resident_clusters_ = count_resident_clusters();
}

int64_t GpuFunction::count_resident_clusters() const {
  const cuda::Driver& driver = gpu_.driver();
  const Launch& launch = plan_.launch();
  int count = 0;
  if (launch.cluster == 1) {
    driver.check(driver.resident_blocks(&count, function_, launch.threads, dynamic_bytes_),
                 "work out the occupancy");
    count *= gpu_.properties().processors;
  } else {
    const auto size = static_cast<unsigned>(launch.cluster);
    cuda::LaunchAttribute cluster{cuda::LaunchAttribute::cluster_dimension, {size, 1, 1}};
    const cuda::LaunchConfig config{.grid = {size * gpu_.properties().processors, 1, 1},
                                    .block = {static_cast<unsigned>(launch.threads), 1, 1},
                                    .shared_bytes = static_cast<unsigned>(dynamic_bytes_),
                                    .attributes = &cluster,
                                    .attribute_count = 1};
    driver.check(driver.resident_clusters(&count, function_, &config), "work out the occupancy");
  }
  if (count > 0) return count;
  throw UserError(FindingKind::Resource, {},
                  text("{} has no room for one cluster of this kernel", gpu_.properties().name));
}

int64_t GpuFunction::count_clusters(int64_t work) const {
  if (!plan_.launch().persistent) return work;
  // The fewest that need no extra wave: idle processors leave their power to the others.
  return ceil_div(work, ceil_div(work, resident_clusters_));
}

void GpuFunction::launch(const Call& call) const {
  using Kind = LaunchArgument::Kind;
  const Launch& launch = plan_.launch();
  const int64_t work = plan_.work(call);
  if (work <= 0) return;

  const Gpu::Scope scope(gpu_);
  auto& [maps, values, pointers] = arguments_for(launch);
  int64_t first_cluster = 0;
  bool splits = false;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const int index = launch.arguments[i].index;
    pointers[i] = &values[i];
    switch (launch.arguments[i].kind) {
      case Kind::Tensor: values[i] = call.tensors[index]->address(); break;
      case Kind::Integer: values[i] = plan_.integer_argument(call, i); break;
      case Kind::Scalar:
        values[i] = bits_of(plan_.contract().scalars[index].dtype, call.scalars[index]);
        break;
      case Kind::TensorMap: {
        const TensorMap& map = launch.tensor_maps[index];
        encode_tensor_map(maps[index], gpu_, map, *call.tensors[map.tensor],
                          plan_.contract().tensors[map.tensor].name, call.stream);
        pointers[i] = &maps[index];
        break;
      }
      case Kind::FirstCluster:
        pointers[i] = &first_cluster;
        splits = true;
        break;
      case Kind::WorkCounter:
        values[i] = reinterpret_cast<uint64_t>(gpu_.work_counter(call.stream));
        break;
    }
  }

  const cuda::Driver& driver = gpu_.driver();
  const int64_t clusters = count_clusters(work);
  const int64_t most = most_blocks_ / launch.cluster;
  expect(splits || clusters <= most, "a grid needs several launches, and the kernel allows one");
  for (; first_cluster < clusters; first_cluster += most) {
    const int64_t blocks = std::min(most, clusters - first_cluster) * launch.cluster;
    cuda::LaunchAttribute early{cuda::LaunchAttribute::early_start, {1}};
    const cuda::LaunchConfig config{.grid = {static_cast<unsigned>(blocks), 1, 1},
                                    .block = {static_cast<unsigned>(launch.threads), 1, 1},
                                    .shared_bytes = static_cast<unsigned>(dynamic_bytes_),
                                    .stream = call.stream,
                                    .attributes = &early,
                                    .attribute_count = starts_early_ ? 1U : 0U};
    driver.check(driver.launch(&config, function_, pointers.data(), nullptr), "launch the kernel");
  }
}

}  // namespace pavo::runtime

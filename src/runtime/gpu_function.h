// One variant's code, loaded on one GPU.
#pragma once

#include <string>

#include "runtime/device_code.h"
#include "runtime/gpu.h"
#include "runtime/plan.h"

namespace pavo::runtime {

/// The code is never unloaded, since a queued launch or a CUDA graph may still refer to it.
class GpuFunction {
 public:
  /// The plan must outlive this.
  GpuFunction(Gpu& gpu, const Target& target, const Plan& plan, const DeviceCode& code,
              const std::string& entry_name);

  /// Queues the call, which has passed every guard, on its stream. It waits for nothing, so a CUDA
  /// graph can capture it.
  void launch(const Call& call) const;

 private:
  int64_t count_resident_clusters() const;
  int64_t count_clusters(int64_t work) const;

  Gpu& gpu_;
  const Plan& plan_;
  int64_t most_blocks_;
  int dynamic_bytes_ = 0;
  cuda::Handle function_ = nullptr;
  int64_t resident_clusters_ = 0;
  bool starts_early_ = false;
};

}  // namespace pavo::runtime

// Times launches on a GPU's default stream.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/gpu.h"

namespace pavo::runtime {

class Timer {
 public:
  explicit Timer(const Gpu& gpu);

  /// The microseconds of each launch in a burst of about `seconds`. L2 is flushed before each, and
  /// the GPU never idles, so that it runs at the clock that its power limit allows.
  std::vector<double> burst(const std::function<void()>& launch, double seconds) const;

 private:
  /// Also returns the microseconds from the first start to the last end.
  std::vector<double> measure(const std::function<void()>& launch, int count, double& total) const;

  const Gpu& gpu_;
  size_t flush_bytes_;
  std::shared_ptr<char> flush_;
};

/// `fraction` 0.5 is the median.
double quantile(std::vector<double> values, double fraction);

}  // namespace pavo::runtime

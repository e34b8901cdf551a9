#include "runtime/timer.h"

#include <algorithm>
#include <cmath>

namespace pavo::runtime {

Timer::Timer(const Gpu& gpu)
    : gpu_(gpu),
      flush_bytes_(2 * gpu.properties().cache_bytes),
      flush_(allocate(gpu, flush_bytes_)) {}

std::vector<double> Timer::measure(const std::function<void()>& launch, int count,
                                   double& total) const {
  const cuda::Driver& driver = gpu_.driver();
  const Gpu::Scope scope(gpu_);
  std::vector<std::unique_ptr<void, cuda::Status (*)(cuda::Handle)>> events;
  for (int i = 0; i < 2 * count; ++i) {
    cuda::Handle event = nullptr;
    driver.check(driver.create_event(&event, 0), "make an event");
    events.emplace_back(event, driver.destroy_event);
  }
  for (size_t i = 0; i < events.size(); i += 2) {
    gpu_.fill(flush_.get(), 0, flush_bytes_, nullptr);
    driver.check(driver.record_event(events[i].get(), nullptr), "record an event");
    launch();
    driver.check(driver.record_event(events[i + 1].get(), nullptr), "record an event");
  }
  gpu_.synchronize(nullptr);

  const auto between = [&](size_t start, size_t end) {
    float milliseconds = 0;
    driver.check(driver.elapsed(&milliseconds, events[start].get(), events[end].get()),
                 "time the launch");
    return 1000.0 * milliseconds;
  };
  std::vector<double> times;
  for (size_t i = 0; i < events.size(); i += 2) times.push_back(between(i, i + 1));
  total = between(0, events.size() - 1);
  return times;
}

std::vector<double> Timer::burst(const std::function<void()>& launch, double seconds) const {
  constexpr int trial_launches = 3;
  double total = 0;
  launch();  // It may compile.
  measure(launch, trial_launches, total);
  const double count = 1e6 * seconds * trial_launches / std::max(total, 1.0);
  return measure(launch, static_cast<int>(std::clamp(count, 5.0, 5000.0)), total);
}

double quantile(std::vector<double> values, double fraction) {
  std::sort(values.begin(), values.end());
  return values.at(std::lround(fraction * static_cast<double>(values.size() - 1)));
}

}  // namespace pavo::runtime

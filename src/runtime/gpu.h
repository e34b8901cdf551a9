// A GPU, its primary context and its memory. Failures are DeviceErrors.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/call.h"
#include "runtime/driver.h"
#include "target/target.h"

namespace pavo::runtime {

struct GpuProperties {
  std::string name;
  Vendor vendor = Vendor::Nvidia;
  int compute_capability = 0;  ///< 90 for 9.0.
  int processors = 0;
  int64_t cache_bytes = 0;
  int64_t max_shared_bytes = 0;
  /// At the highest clocks, which a card under load does not hold.
  double cycles_per_microsecond = 0;
  double memory_bytes_per_microsecond = 0;

  /// Makes no context.
  static GpuProperties of(Device device);
};

/// "cpu", "cuda", "cuda:N", "hip", "hip:N", or "auto" for the first GPU if there is one; "gpu"
/// insists on one. Those two take only the vendor of `target`, unless it is null. Throws a
/// UserError.
Device device_named(const std::string& name, const Target* target = nullptr);

bool runs_on(const Target& target, const GpuProperties& gpu);
/// `chosen` if it is not null, else the newest target that the GPU runs.
const Target& target_for(const GpuProperties& gpu, const Target* chosen);

/// It lasts as long as the process, like the context that it shares with PyTorch and others.
class Gpu {
 public:
  static Gpu& get(Device device);

  /// Makes the GPU's context current on this thread, and later puts the earlier one back.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const cuda::Driver& driver_;
    bool pushed_ = false;
  };

  /// Lets this thread load code and allocate while a CUDA graph is being captured.
  class Setup {
   public:
    explicit Setup(const Gpu& gpu);
    Setup(const Setup&) = delete;
    Setup& operator=(const Setup&) = delete;
    ~Setup();

   private:
    const cuda::Driver& driver_;
    Scope scope_;
    cuda::CaptureMode mode_ = cuda::CaptureMode::Relaxed;
  };

  const cuda::Driver& driver() const { return driver_; }
  const GpuProperties& properties() const { return properties_; }

  void upload(char* target, const void* source, size_t bytes) const;
  /// Waits for the stream first.
  void download(void* target, const char* source, size_t bytes, void* stream) const;
  void fill(char* target, uint8_t value, size_t bytes, void* stream) const;
  void synchronize(void* stream) const;
  bool is_capturing(void* stream) const;
  /// A few aligned bytes for the tensor map of an empty tensor, which needs some address. Those
  /// for loads are zero by the time that the stream's next launch runs.
  char* stand_in(bool for_stores, void* stream);

  /// Eight bytes that are zero when the stream's next launch starts, and that no launch running at
  /// the same time shares. That launch must leave them zero.
  char* work_counter(void* stream);

 private:
  explicit Gpu(Device device);
  /// A few aligned bytes of zeros that are never freed. The caller holds `mutex_`.
  char* take_cell();

  const cuda::Driver& driver_;
  GpuProperties properties_;
  cuda::Handle context_ = nullptr;

  std::mutex mutex_;
  cuda::Handle own_stream_ = nullptr;  ///< No graph captures it, and it waits for no other.
  cuda::Pointer next_cell_ = 0;
  int cells_left_ = 0;
  std::array<char*, 2> stand_ins_{};
  std::map<unsigned long long, char*> counters_;  ///< By the stream's id.
};

/// Memory on a GPU, which is freed with the last copy of the pointer.
std::shared_ptr<char> allocate(const Gpu& gpu, size_t bytes);

}  // namespace pavo::runtime

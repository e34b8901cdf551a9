// A kernel that can be called: guards, then the proof's verdict, then a GPU or the simulator.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipeline/compilation.h"
#include "runtime/call.h"
#include "runtime/signature.h"

namespace pavo::runtime {
class GpuFunction;
}

namespace pavo::pipeline {

class Launches;

/// What a launch needs of whoever calls it.
class Host {
 public:
  virtual ~Host() = default;

  /// Memory on the call's device for an output that was left out: row-major, in rows that are
  /// `row_length` elements apart, and aligned to 16 bytes.
  virtual runtime::TensorView allocate(int tensor, const std::vector<int64_t>& shape,
                                       int64_t row_length) = 0;
  /// Memory on the call's device for a program's scratch, aligned to 16 bytes. It may be reused by
  /// whatever is queued on the call's stream after the call.
  virtual char* allocate_scratch(int64_t bytes) = 0;
  /// Whether Pavo allocated the padding after this tensor's rows, in this call or an earlier one.
  virtual bool owns_padding(int tensor) = 0;
  /// A line of `pv.print` on the simulator.
  virtual void print(const std::string& line) = 0;
  virtual void warn(const std::string& message) = 0;
};

/// Proofs and code are made when a launch first needs them. Threads may share a Kernel.
class Kernel {
 public:
  /// With no `target` each GPU gets its own, and the simulator the default one.
  Kernel(std::shared_ptr<const Source> source, const Target* target);
  ~Kernel();

  const tile::Kernel& definition() const { return source_->kernel; }
  const std::string& instance() const { return source_->instance; }
  const Contract& contract() const { return source_->kernel.contract; }
  /// Of every launch that the contract admits, whether this kernel handles it or not.
  const runtime::Signature& signature() const {
    return fallback_ ? fallback_->signature_ : signature_;
  }

  /// The proof for this device's target. Throws the first finding if it rejects the kernel.
  const Admission& admit(runtime::Device device);
  const Target& target(runtime::Device device);
  /// The elements to allocate for each row of a tensor: more than it has, if TMA needs padding.
  int64_t row_length(runtime::Device device, int tensor, const std::vector<int64_t>& shape);

  /// Throws a UserError, with nothing launched and nothing written, if a guard fails or the kernel
  /// is refuted. On a GPU the launch is only queued.
  void launch(runtime::Call& call, Host& host);
  /// For a call with every tensor there: why the fallback would run it, if it would.
  std::optional<std::string> reason_to_fall_back(runtime::Call& call, Host& host);
  /// Makes the device code that such a call needs, and loads it.
  void prepare(runtime::Call& call, Host& host);

 private:
  struct Backend;
  friend class Launches;

  const Target& target_of(runtime::Device device) const;
  /// This, or the fallback if it takes all of the device's launches.
  Kernel& resident(runtime::Device device);
  Backend& backend(runtime::Device device);
  void warn_of_fallback(const std::string& kernel, const std::string& reason, Host& host);
  void allocate_outputs(runtime::Call& call, Host& host);
  /// Of a solved call with every tensor there. Throws if a guard fails.
  Variant check_guards(runtime::Call& call, Backend& device, Host& host) const;
  /// The first variant that admits the call, if it passes that variant's own guards.
  Variant choose_variant(const runtime::Call& call, const Backend& device,
                         const std::function<bool(int)>& owns_padding) const;
  void run(const runtime::Call& call, Backend& device, Variant variant, Host& host);
  runtime::GpuFunction& load(Backend& backend, Variant variant, Host& host);
  void check_contents(const runtime::Call& call) const;
  void check_undecided(const runtime::Call& call, Backend& backend, Host& host);
  void run_on_simulator(const runtime::Call& call, Backend& backend, Variant variant, Host& host);

  std::shared_ptr<const Source> source_;
  const Target* chosen_target_;
  runtime::Signature signature_;
  std::unique_ptr<Kernel> fallback_;
  std::unique_ptr<Launches> launches_;  ///< Null unless this is a program.
  /// Guards what is made lazily. It is never held during a call to the Host.
  std::mutex mutex_;
  std::map<const Target*, Compilation> compilations_;
  std::vector<std::unique_ptr<Backend>> backends_;
  std::map<const Target*, bool> falls_back_;
  std::atomic<bool> warned_of_fallback_ = false;
};

/// The target that $PAVO_TARGET names, or null.
const Target* target_from_environment();

}  // namespace pavo::pipeline

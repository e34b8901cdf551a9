// One kernel's way from source to device code. Each stage runs when it is first asked for, and the
// slow ones, the proof and the device compiler, go through the disk cache.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "front/front.h"
#include "ir/thread.h"
#include "runtime/amd_tools.h"
#include "runtime/cache.h"
#include "runtime/nvrtc.h"
#include "target/target.h"
#include "verify/report.h"

namespace pavo::pipeline {

/// In the order in which a launch tries them.
constexpr std::array<Variant, 2> variants = {Variant::Aligned, Variant::General};

/// One instance of a kernel, with its constants fixed.
struct Source {
  Source(const front::Module& module, const std::string& name, const front::Constants& constants);

  tile::Kernel kernel;
  std::string instance;  ///< The generics' values, as `front::Interface::label` spells them.
  /// A digest of the build of Pavo, the files' text, the kernel's name, instance and constants.
  std::string key;
  std::vector<std::string> paths;
  std::shared_ptr<const Source> fallback;  ///< Null if the kernel has none.
  /// The kernel that was asked for, if its `pv.handles` left these constants to this one.
  std::string stands_in_for;

  /// Of a program, whose `kernel` then has only a name and the contract that callers see.
  std::vector<std::shared_ptr<const Source>> launches;
  /// Of a program and of each of its launches, which is the `step`th.
  std::shared_ptr<const tile::Program> program;
  size_t step = 0;

 private:
  Source() = default;
  void identify(const front::Module& module, const front::Constants& constants);
  void add_launches();
};

/// Whether the kernel has a fallback, and needs more than an older target has.
bool falls_back_on(const tile::Kernel& kernel, const Target& target);

/// What is kept of a proof that did not reject the kernel.
struct Admission {
  Verdict verdict = Verdict::Proved;
  std::vector<std::string> undecided;  ///< Each obligation's place and reason.
  std::array<Launch, variants.size()> launches;
};

/// Not safe to share between threads.
class Compilation {
 public:
  Compilation(std::shared_ptr<const Source> source, const Target& target);

  const tile::Kernel& kernel() const { return source_->kernel; }
  const Target& target() const { return target_; }

  const thread::Program& program(Variant variant);
  /// Throws the first finding, as a UserError, if the kernel is refuted or invalid.
  const Admission& admit();
  /// As `admit`, with these dims and scalars fixed. Returns whether that is proved.
  bool admit_shape(const NamedIntegers& shape);

  // These admit the kernel first.
  /// CUDA or HIP.
  std::string device_source(Variant variant, bool line_info);
  /// `newest_cuda` is the major version of the NVIDIA driver that will load it.
  runtime::DeviceCode device_code(Variant variant, bool line_info,
                                  int newest_cuda = runtime::Nvrtc::newest_known_major);

  /// From AMD's assembly for this kernel, however its registers were allocated.
  runtime::DeviceCode assemble(const runtime::AmdTools& tools, std::string assembly) const;

 private:
  Report prove(const NamedIntegers& shape);
  /// `compiler` identifies the tool that `compile` runs.
  runtime::DeviceCode cached(Variant variant, bool line_info, const std::string& compiler,
                             const std::function<runtime::DeviceCode(const std::string&)>& compile);

  std::shared_ptr<const Source> source_;
  const Target& target_;
  runtime::Cache cache_ = runtime::Cache::from_environment();
  std::array<std::optional<thread::Program>, variants.size()> programs_;
  std::optional<Admission> admission_;
  std::optional<Finding> rejection_;
};

/// The warning for a kernel that is used although its verdict is `undecided`.
std::string undecided_warning(const std::string& kernel, const Admission& admission);

}  // namespace pavo::pipeline

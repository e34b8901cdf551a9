// LLVM's tools for AMD GPUs: HIP source to LLVM IR, to assembly, and to a code object.
//
// They are run as programs, without a shell, so that Pavo builds and installs without LLVM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/finding.h"

namespace pavo::runtime {

/// clang, llc or ld.lld refused its input. The message holds what the tool said.
class ToolError : public UserError {
 public:
  explicit ToolError(std::string message, std::string hint = {})
      : UserError(FindingKind::Usage, {}, std::move(message), std::move(hint)) {}
};

/// One installed clang, with the llc and ld.lld of the same version. An `architecture` is such as
/// "gfx942". Input that a tool refuses is a ToolError.
class AmdTools {
 public:
  static constexpr int oldest_major = 19;

  /// Takes $PAVO_CLANG, else the first of clang-19, clang-20, ... and clang on $PATH that will do.
  /// Throws a DeviceError that says what to install if there is none.
  static AmdTools find();

  /// Such as "19.1.7".
  std::string version() const { return version_; }
  const std::string& path() const { return clang_; }

  /// Optimised, from source that includes no headers.
  std::string llvm_ir(std::string_view hip_source, std::string_view architecture) const;
  std::string assembly(std::string_view hip_source, std::string_view architecture) const;
  /// The bytes of an .hsaco file.
  std::string code_object(std::string_view assembly, std::string_view architecture) const;
  /// What `llc ARGUMENTS` prints for `input`. Machine IR needs "-x=mir" among them.
  std::string llc(std::string_view input, const std::vector<std::string>& arguments) const;

 private:
  explicit AmdTools(const std::string& clang);

  std::string clang_;
  std::string llc_;
  std::string linker_;
  std::string version_;
};

/// What LLVM says that a kernel takes.
struct AmdResources {
  int vector_registers = 0;
  int accumulator_registers = 0;
  int total_vector_registers = 0;  ///< Both kinds share one file, with padding between them.
  int scalar_registers = 0;
  int scratch_bytes = 0;  ///< For each lane.
  int lds_bytes = 0;      ///< Those known at compile time.
  int occupancy = 0;      ///< Waves for each SIMD.
};

/// Of the named kernel in LLVM's assembly, or else of the first.
AmdResources amd_resources(std::string_view assembly, std::string_view kernel = {});

}  // namespace pavo::runtime

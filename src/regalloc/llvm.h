// Stops llc before it allocates vector registers, and lets it finish with another's allocation.
#pragma once

#include "regalloc/allocation.h"
#include "regalloc/mir.h"
#include "runtime/amd_tools.h"

namespace pavo::regalloc {

struct Comparison {
  struct Kernel {
    std::string name;
    runtime::AmdResources llvm;
    std::optional<runtime::AmdResources> ours;
    /// Only if it takes less scratch memory, or as much and reaches a higher occupancy.
    bool keeps_ours = false;
    std::string remark;  ///< Why there are no figures of ours.
  };
  std::string assembly;  ///< With whichever allocation was kept for each kernel.
  std::vector<Kernel> kernels;
};

/// For each kernel, a small table and a verdict.
std::string describe(const Comparison& comparison);

/// One kernel, with an allocation of ours in place of LLVM's.
struct Replacement {
  std::string kernel;
  std::string text;    ///< From `apply_allocation`. Empty if there is none.
  std::string remark;  ///< Why there is none.
};

/// What llc makes of one input.
class Backend {
 public:
  /// `input` is LLVM IR, or machine IR as `read_mir` takes it.
  Backend(runtime::AmdTools tools, std::shared_ptr<const SourceFile> input, bool is_machine_ir);

  std::shared_ptr<const SourceFile> before_allocation() const;
  /// LLVM splits live ranges and repeats cheap instructions as it allocates, so its allocation is
  /// of other machine IR than `before_allocation`.
  std::pair<MachineKernel, Allocation> own_allocation(std::string_view kernel) const;

  /// A whole file that llc can go on from. The other kernels have LLVM's allocation.
  std::string applied(const std::vector<Replacement>& replacements) const;
  /// LLVM's machine verifier checks our allocations too. If it objects, LLVM's own are kept.
  Comparison compare(std::vector<Replacement> replacements) const;

 private:
  std::string pass(std::string_view flag, std::string_view name) const;
  std::string run(const std::string& last_flag) const;
  std::string resume(const std::vector<Replacement>& replacements) const;
  std::shared_ptr<const SourceFile> stopped(std::string_view flag, std::string_view name) const;

  runtime::AmdTools tools_;
  std::shared_ptr<const SourceFile> input_;
  bool is_machine_ir_;
};

/// The assembly of a module of gfx942 kernels, each with the search's allocation if that is better
/// than LLVM's. Where the search cannot be used, LLVM's is kept and the remark says why.
Comparison assemble_with_search(const runtime::AmdTools& tools, std::string llvm_ir);

}  // namespace pavo::regalloc

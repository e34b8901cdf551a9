// Stops llc before it allocates vector registers, and lets it finish with another's allocation.
#pragma once

#include "regalloc/allocation.h"
#include "regalloc/mir.h"
#include "runtime/amd_tools.h"

namespace pavo::regalloc {

struct Comparison {
  std::string assembly;  ///< Whichever was kept.
  runtime::AmdResources llvm;
  std::optional<runtime::AmdResources> ours;
  /// Only if it takes less scratch memory, or as much and reaches a higher occupancy.
  bool keeps_ours = false;
  std::string remark;  ///< Why there are no figures of ours.
};

/// A small table and a verdict, for people.
std::string describe(const Comparison& comparison);

/// What llc makes of one input.
class Backend {
 public:
  /// `input` is LLVM IR, or machine IR as `read_mir` takes it. An empty `kernel` means the only
  /// one.
  Backend(runtime::AmdTools tools, std::shared_ptr<const SourceFile> input, bool is_machine_ir,
          std::string kernel);

  MachineKernel before_allocation() const;
  /// LLVM splits live ranges and repeats cheap instructions as it allocates, so its allocation is
  /// of other machine IR than `before_allocation`.
  std::pair<MachineKernel, Allocation> own_allocation() const;

  /// A whole file that llc can go on from. The allocation must have been verified.
  std::string applied(const MachineKernel& kernel, const Allocation& allocation) const;
  /// LLVM's side alone.
  Comparison baseline() const;
  /// LLVM's machine verifier checks the allocation too. If it objects, LLVM's own is kept.
  Comparison compare(const MachineKernel& kernel, const Allocation& allocation) const;

 private:
  std::string pass(std::string_view flag, std::string_view name) const;
  std::string run(const std::string& last_flag) const;
  std::shared_ptr<const SourceFile> stopped(std::string_view flag, std::string_view name) const;

  runtime::AmdTools tools_;
  std::shared_ptr<const SourceFile> input_;
  bool is_machine_ir_;
  std::string kernel_;
};

/// The assembly of a gfx942 kernel, with the search's allocation if that is better than LLVM's.
/// Where the search cannot be used, LLVM's is kept and the remark says why.
Comparison assemble_with_search(const runtime::AmdTools& tools, std::string llvm_ir,
                                const std::string& kernel = {});

}  // namespace pavo::regalloc

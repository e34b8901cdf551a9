#include "regalloc/llvm.h"

#include "base/text.h"
#include "regalloc/apply.h"
#include "regalloc/propose.h"
#include "regalloc/recover.h"
#include "regalloc/scan.h"
#include "runtime/errors.h"

namespace pavo::regalloc {
namespace {

std::vector<std::string> with_target(std::vector<std::string> flags) {
  flags.insert(flags.end(),
               {"-O3", "-mtriple=amdgcn-amd-amdhsa", text("-mcpu={}", amd_architecture)});
  return flags;
}

/// What the assembly tells the loader about its kernels, but for their registers and spills.
std::vector<std::string_view> settings_in(std::string_view assembly) {
  std::vector<std::string_view> lines = words_of(assembly, "\n");
  std::erase_if(lines, [](std::string_view line) {
    line = trimmed(line);
    return !consume(line, ".amdhsa_") || contains(line, "private_segment") ||
           starts_with_any(line, {"next_free_", "accum_offset", "reserve_vcc"});
  });
  return lines;
}

}  // namespace

std::string describe(const Comparison& comparison) {
  const auto row = [](std::string_view owner, const runtime::AmdResources& taken) {
    return text("{:<5} {:>6} {:>11} {:>7} {:>9}\n", owner, taken.vector_registers,
                taken.accumulator_registers, taken.scratch_bytes, taken.occupancy);
  };
  return text("      vector accumulator scratch occupancy\n{}{}{}\n",
              comparison.ours ? row("ours", *comparison.ours) : "", row("LLVM", comparison.llvm),
              comparison.keeps_ours ? "ours is kept"
              : comparison.ours     ? "LLVM's is kept, since ours is no better"
                                    : "LLVM's is kept: " + comparison.remark);
}

Backend::Backend(runtime::AmdTools tools, std::shared_ptr<const SourceFile> input,
                 bool is_machine_ir, std::string kernel)
    : tools_(std::move(tools)),
      input_(std::move(input)),
      is_machine_ir_(is_machine_ir),
      kernel_(std::move(kernel)) {
  std::string_view triple = after(input_->text, "target triple = \"");
  if (!triple.empty() && !triple.starts_with("amdgcn")) {
    runtime::refuse(text("`{}` is for {}, and only {} is supported", input_->path,
                         take_until(triple, "\""), amd_architecture));
  }
}

std::string Backend::pass(std::string_view flag, std::string_view name) const {
  // The allocator runs first on scalar registers and, from LLVM 20, next on whole-wave ones.
  return text("-{}={},{}", flag, name, tools_.version().starts_with("19.") ? 1 : 2);
}

std::string Backend::run(const std::string& last_flag) const {
  if (!is_machine_ir_) return tools_.llc(input_->text, with_target({last_flag}));
  return tools_.llc(input_->text,
                    with_target({"-x=mir", pass("start-before", "greedy"), last_flag}));
}

std::shared_ptr<const SourceFile> Backend::stopped(std::string_view flag,
                                                   std::string_view name) const {
  return std::make_shared<SourceFile>(
      SourceFile{input_->path + (is_machine_ir_ ? "" : " (machine IR)"), run(pass(flag, name))});
}

MachineKernel Backend::before_allocation() const {
  return read_mir(is_machine_ir_ ? input_ : stopped("stop-before", "greedy"), kernel_);
}

std::pair<MachineKernel, Allocation> Backend::own_allocation() const {
  // In one run, LLVM can remember that a component is undefined where the text says that it is
  // read. So it too must start from the text.
  if (!is_machine_ir_)
    return Backend(tools_, stopped("stop-before", "greedy"), true, kernel_).own_allocation();
  MachineKernel before = read_mir(stopped("stop-before", "virtregrewriter"), kernel_);
  Allocation allocation =
      recover_allocation(before, mir::parse(stopped("stop-after", "virtregrewriter"), kernel_));
  return {std::move(before), std::move(allocation)};
}

std::string Backend::applied(const MachineKernel& kernel, const Allocation& allocation) const {
  // Any other functions of the file keep LLVM's allocation.
  const mir::Document frame = kernel.document.is_alone
                                  ? kernel.document
                                  : mir::parse(stopped("stop-after", "virtregrewriter"), kernel_);
  std::string file = frame.source->text;
  return file.replace(frame.text.data() - frame.source->text.data(), frame.text.size(),
                      apply_allocation(kernel, allocation));
}

Comparison Backend::baseline() const {
  Comparison comparison{run("-filetype=asm")};
  comparison.llvm = runtime::amd_resources(comparison.assembly, kernel_);
  return comparison;
}

Comparison Backend::compare(const MachineKernel& kernel, const Allocation& allocation) const {
  Comparison comparison = baseline();
  std::string assembly;
  try {
    assembly = tools_.llc(
        applied(kernel, allocation),
        with_target({"-x=mir", pass("start-after", "virtregrewriter"), "-verify-machineinstrs"}));
  } catch (const UserError& error) {
    comparison.remark = error.finding().message;
    return comparison;
  }
  if (settings_in(assembly) != settings_in(comparison.assembly)) {
    comparison.remark = "some of the kernel's settings did not survive in machine IR";
    return comparison;
  }
  const auto rank = [](const runtime::AmdResources& taken) {
    return std::pair(-taken.scratch_bytes, taken.occupancy);
  };
  comparison.ours = runtime::amd_resources(assembly, kernel_);
  comparison.keeps_ours = rank(*comparison.ours) > rank(comparison.llvm);
  if (comparison.keeps_ours) comparison.assembly = std::move(assembly);
  return comparison;
}

Comparison assemble_with_search(const runtime::AmdTools& tools, std::string llvm_ir,
                                const std::string& kernel) {
  const Backend backend(
      tools, std::make_shared<SourceFile>(SourceFile{"kernel", std::move(llvm_ir)}), false, kernel);
  std::string remark;
  try {
    const MachineKernel input = backend.before_allocation();
    const Outcome outcome = allocate(input.function, searcher(input.function), 1);
    if (outcome.allocation) return backend.compare(input, *outcome.allocation);
    remark = outcome.failure;
  } catch (const UserError& error) {
    remark = error.finding().message;
  }
  Comparison comparison = backend.baseline();
  comparison.remark = remark;
  return comparison;
}

}  // namespace pavo::regalloc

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
  return join(comparison.kernels, "", [&](const Comparison::Kernel& kernel) {
    return text("      vector accumulator scratch occupancy\n{}{}{}: {}\n",
                kernel.ours ? row("ours", *kernel.ours) : "", row("LLVM", kernel.llvm), kernel.name,
                kernel.keeps_ours ? "ours is kept"
                : kernel.ours     ? "LLVM's is kept, since ours is no better"
                                  : "LLVM's is kept: " + kernel.remark);
  });
}

Backend::Backend(runtime::AmdTools tools, std::shared_ptr<const SourceFile> input,
                 bool is_machine_ir)
    : tools_(std::move(tools)), input_(std::move(input)), is_machine_ir_(is_machine_ir) {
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
  try {
    return tools_.llc(input_->text,
                      with_target({"-x=mir", pass("start-before", "greedy"), last_flag}));
  } catch (const runtime::ToolError& error) {
    throw runtime::ToolError(error.finding().message, mir::how_to_make_it);
  }
}

std::shared_ptr<const SourceFile> Backend::stopped(std::string_view flag,
                                                   std::string_view name) const {
  return std::make_shared<SourceFile>(
      SourceFile{input_->path + (is_machine_ir_ ? "" : " (machine IR)"), run(pass(flag, name))});
}

std::shared_ptr<const SourceFile> Backend::before_allocation() const {
  if (is_machine_ir_) return input_;
  auto machine_ir = stopped("stop-before", "greedy");
  if (mir::functions_in(machine_ir->text).empty()) {
    runtime::refuse(
        text("`{}` has no kernel", input_->path),
        "mark one with `__attribute__((global))` in HIP, or `amdgpu_kernel` in LLVM IR");
  }
  return machine_ir;
}

std::pair<MachineKernel, Allocation> Backend::own_allocation(std::string_view kernel) const {
  // In one run, LLVM can remember that a component is undefined where the text says that it is
  // read. So it too must start from the text.
  const Backend from_text(tools_, before_allocation(), true);
  MachineKernel before = read_mir(from_text.stopped("stop-before", "virtregrewriter"), kernel);
  Allocation allocation = recover_allocation(
      before, mir::parse(from_text.stopped("stop-after", "virtregrewriter"), kernel));
  return {std::move(before), std::move(allocation)};
}

std::string Backend::applied(const std::vector<Replacement>& replacements) const {
  const std::string llvms = run(pass("stop-after", "virtregrewriter"));
  std::string file;
  const char* done = llvms.data();
  for (const auto& [name, function] : mir::functions_in(llvms)) {
    const auto ours = std::ranges::find(replacements, name, &Replacement::kernel);
    if (ours == replacements.end() || ours->text.empty()) continue;
    file.append(done, function.begin()).append(ours->text);
    done = function.end();
  }
  return file.append(done, llvms.data() + llvms.size());
}

std::string Backend::resume(const std::vector<Replacement>& replacements) const {
  return tools_.llc(
      applied(replacements),
      with_target({"-x=mir", pass("start-after", "virtregrewriter"), "-verify-machineinstrs"}));
}

Comparison Backend::compare(std::vector<Replacement> replacements) const {
  const auto is_offered = [](const Replacement& each) { return !each.text.empty(); };
  const auto rank = [](const runtime::AmdResources& taken) {
    return std::pair(-taken.scratch_bytes, taken.occupancy);
  };
  Comparison comparison{run("-filetype=asm")};
  if (is_machine_ir_ && !contains(comparison.assembly, ".amdhsa_kernel ")) {
    runtime::refuse(
        text("llc finds no kernel in `{}`: only the LLVM IR that opens the file can declare one",
             input_->path),
        "keep the `--- |` section that llc writes, or use --verify or --emit allocation, which "
        "need none");
  }
  std::string assembly;
  std::string objection;
  try {
    if (std::ranges::any_of(replacements, is_offered)) assembly = resume(replacements);
    if (settings_in(assembly) != settings_in(comparison.assembly))
      objection = "some of the kernel's settings did not survive in machine IR";
  } catch (const runtime::ToolError& error) {
    objection = error.finding().message;
  }

  bool has_withdrawn = false;
  for (Replacement& each : replacements) {
    Comparison::Kernel& kernel = comparison.kernels.emplace_back(
        Comparison::Kernel{.name = each.kernel,
                           .llvm = runtime::amd_resources(comparison.assembly, each.kernel),
                           .remark = is_offered(each) ? objection : each.remark});
    if (!is_offered(each)) continue;
    if (objection.empty()) kernel.ours = runtime::amd_resources(assembly, each.kernel);
    kernel.keeps_ours = kernel.ours && rank(*kernel.ours) > rank(kernel.llvm);
    if (kernel.keeps_ours) continue;
    each.text.clear();
    has_withdrawn = true;
  }
  if (std::ranges::any_of(replacements, is_offered))
    comparison.assembly = has_withdrawn ? resume(replacements) : assembly;
  return comparison;
}

Comparison assemble_with_search(const runtime::AmdTools& tools, std::string llvm_ir) {
  const Backend backend(
      tools, std::make_shared<SourceFile>(SourceFile{"kernel", std::move(llvm_ir)}), false);
  const std::shared_ptr<const SourceFile> input = backend.before_allocation();
  std::vector<Replacement> replacements;
  for (const auto& [name, function] : mir::functions_in(input->text)) {
    if (!contains(function, "isEntryFunction: true")) continue;
    Replacement& replacement = replacements.emplace_back(Replacement{std::string(name)});
    try {
      const MachineKernel kernel = read_mir(input, name);
      const Outcome outcome = allocate(kernel.function, searcher(kernel.function), 1);
      if (outcome.allocation) replacement.text = apply_allocation(kernel, *outcome.allocation);
      replacement.remark = outcome.failure;
    } catch (const UserError& error) {
      replacement.remark = error.finding().message;
    }
  }
  return backend.compare(std::move(replacements));
}

}  // namespace pavo::regalloc

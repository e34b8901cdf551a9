// `pavo compile`.
#include <cstdio>
#include <optional>

#include "base/text.h"
#include "cli/setup.h"
#include "ir/thread_print.h"
#include "ir/tile_print.h"
#include "pipeline/check.h"
#include "pipeline/compilation.h"
#include "regalloc/llvm.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

/// What --emit calls the stages after the thread IR.
struct Stages {
  std::string source;
  std::string assembly;
  std::string binary;
};

Stages stages_of(const Target& target) {
  return target.vendor == Vendor::Amd ? Stages{"hip", "asm", "hsaco"}
                                      : Stages{"cuda", "ptx", "cubin"};
}

void check_stage(const Options& options, const Target& target) {
  const auto [source, assembly, binary] = stages_of(target);
  const std::string& stage = options.emit;
  if (options.regalloc == "search" && target.vendor != Vendor::Amd) {
    runtime::refuse(text("on {}, ptxas allocates the registers", target.name),
                    "use --target gfx942, or study the PTX with `pavo regalloc`");
  }
  if (options.regalloc == "search" && stage != assembly && stage != binary)
    runtime::refuse("--regalloc changes only the assembled code", "use --emit asm or hsaco");
  if (stage == binary && options.output.empty())
    runtime::refuse(text("a {} is not text", binary), "name a file for it with -o");
  if (stage.empty() || stage == "tile" || stage == "thread" || stage == source ||
      stage == assembly || stage == binary)
    return;
  runtime::refuse(text("{} has no stage `{}`", target.name, stage),
                  text("use --emit {}, {} or {}, or another --target", source, assembly, binary));
}

runtime::DeviceCode with_searched_registers(pipeline::Compilation& compilation, Variant variant) {
  const runtime::AmdTools tools = runtime::AmdTools::find();
  regalloc::Comparison comparison = regalloc::assemble_with_search(
      tools, tools.llvm_ir(compilation.device_source(variant, false), compilation.target().name));
  std::fputs(regalloc::describe(comparison).c_str(), stderr);
  return compilation.assemble(tools, std::move(comparison.assembly));
}

std::string emit(pipeline::Compilation& compilation, const Options& options) {
  const Variant variant = options.variant == "general" ? Variant::General : Variant::Aligned;
  // The IRs come before the proof, and are how one looks into a kernel that fails it.
  if (options.emit == "tile") return to_string(compilation.kernel());
  if (options.emit == "thread") return to_string(compilation.program(variant));

  const std::string& name = compilation.kernel().name;
  const pipeline::Admission& admission = compilation.admit();
  if (admission.verdict == Verdict::Undecided) warn(undecided_warning(name, admission));
  const Stages stages = stages_of(compilation.target());
  if (options.emit.empty() || options.emit == stages.source)
    return compilation.device_source(variant, options.line_info);

  const runtime::DeviceCode code = options.regalloc == "search"
                                       ? with_searched_registers(compilation, variant)
                                       : compilation.device_code(variant, options.line_info);
  for (const std::string& warning : code.warnings) warn(text("`{}`: {}", name, warning));
  return options.emit == stages.assembly ? code.assembly : code.binary;
}

}  // namespace

int compile(const Options& options) {
  const Target& target = target_or_default(options);
  check_stage(options, target);
  std::optional<runtime::PendingFile> file;
  if (!options.output.empty()) file.emplace(options.output);

  const front::Module module = front::Module::from_file(options.files.front());
  const std::string name = pipeline::select_kernel(module, options.kernel);
  protect_sources(module, options.output);
  const auto source = std::make_shared<const pipeline::Source>(module, name, constants_of(options));
  if (const Stages stages = stages_of(target); source->program && options.emit == stages.binary) {
    runtime::refuse(text("`{}` is a program, with a {} for each launch", name, stages.binary),
                    "use --emit " + stages.assembly);
  }
  const auto chosen = pipeline::falls_back_on(source->kernel, target) ? source->fallback : source;
  std::string output;
  for (const auto& launch : source->program ? source->launches : std::vector{chosen}) {
    pipeline::Compilation compilation(launch, target);
    output += emit(compilation, options);
  }
  if (file) {
    file->write(output);
    file->commit();
  } else {
    print(output);
  }
  return 0;
}

}  // namespace pavo::cli

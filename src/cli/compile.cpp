// `pavo compile`.
#include <optional>

#include "base/text.h"
#include "cli/setup.h"
#include "ir/thread_print.h"
#include "ir/tile_print.h"
#include "pipeline/check.h"
#include "pipeline/compilation.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

std::string emit(pipeline::Compilation& compilation, const Options& options) {
  const Variant variant = options.variant == "general" ? Variant::General : Variant::Aligned;
  // The IRs come before the proof, and are how one looks into a kernel that fails it.
  if (options.emit == "tile") return to_string(compilation.kernel());
  if (options.emit == "thread") return to_string(compilation.program(variant));

  const std::string& name = compilation.kernel().name;
  const pipeline::Admission& admission = compilation.admit();
  if (admission.verdict == Verdict::Undecided) warn(undecided_warning(name, admission));
  if (options.emit == "cuda") return compilation.cuda(variant, options.line_info);

  const runtime::DeviceCode code =
      compilation.device_code(variant, options.line_info, runtime::Nvrtc::find());
  for (const std::string& warning : code.warnings) warn(text("`{}`: {}", name, warning));
  return options.emit == "ptx" ? code.ptx : code.cubin;
}

}  // namespace

int compile(const Options& options) {
  if (options.emit == "cubin" && options.output.empty()) {
    runtime::refuse("a cubin is not text", "name a file for it with -o");
  }
  std::optional<runtime::PendingFile> file;
  if (!options.output.empty()) file.emplace(options.output);

  const front::Module module = front::Module::from_file(options.files.front());
  const std::string name = pipeline::select_kernel(module, options.kernel);
  protect_sources(module, options.output);
  const Target& target = target_or_default(options);
  const auto source = std::make_shared<const pipeline::Source>(module, name, constants_of(options));
  if (source->program && options.emit == "cubin") {
    runtime::refuse(text("`{}` is a program, with a cubin for each launch", name),
                    "use --emit ptx");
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

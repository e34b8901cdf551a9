// `pavo export`.
#include "cli/export.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "cli/setup.h"
#include "emit/device_code.h"
#include "launcher/bundle.h"
#include "pipeline/check.h"
#include "pipeline/compilation.h"
#include "runtime/digest.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

using Sources = std::vector<std::shared_ptr<const pipeline::Source>>;

constexpr std::string_view keywords =
    " alignas alignof and asm auto bool break case catch char class concept const consteval"
    " constexpr constinit continue decltype default delete do double else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " nullptr operator or private protected public register requires restrict return short signed"
    " sizeof static struct switch template this throw true try typedef typeid typename typeof union"
    " unsigned using virtual void volatile while xor ";

void check_function_name(const std::string& name) {
  const bool is_plain = entry_name(name) == "pavo_" + name;
  if (!is_plain || name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0)
    runtime::refuse(text("--name `{}` is not a name in C", name));
  if (keywords.find(" " + name + " ") != std::string_view::npos)
    runtime::refuse(text("--name `{}` is a keyword of C or C++", name));
}

Sources kernels_of(const std::shared_ptr<const pipeline::Source>& source, const Target& target) {
  if (source->program) return source->launches;
  if (!source->fallback) return {source};
  if (pipeline::falls_back_on(source->kernel, target)) return {source->fallback};
  return {source, source->fallback};
}

/// Empty, with a message, unless it is proved.
std::optional<launcher::Bundle::Kernel> compiled(pipeline::Compilation compilation) {
  const tile::Kernel& kernel = compilation.kernel();
  const pipeline::Admission& admission = compilation.admit();
  if (admission.verdict != Verdict::Proved) {
    warn(undecided_warning(kernel.name, admission) + "\nso nothing is exported");
    return {};
  }
  launcher::Bundle::Kernel result{entry_name(kernel.name), kernel.contract};
  for (const Variant variant : pipeline::variants) {
    runtime::DeviceCode code = compilation.device_code(variant, false);
    for (const std::string& warning : code.warnings) warn(text("`{}`: {}", kernel.name, warning));
    if (!compilation.target().runs_on_later_chips) code.assembly.clear();
    result.variants.push_back({admission.launches.at(static_cast<size_t>(variant)), code});
  }
  return result;
}

std::string title_of(const pipeline::Source& source, const Target& target) {
  std::string title = text("`{}`, proved, for {}", source.kernel.name, target.name);
  if (!source.instance.empty()) title += " " + source.instance;
  for (const ConstantParameter& constant : source.kernel.contract.constants)
    title += text(" {}={}", constant.name, constant.value);
  return title;
}

}  // namespace

int export_kernel(const Options& options) {
  const Target& target = target_or_default(options);
  const front::Module module = front::Module::from_file(options.files.front());
  const std::string name = pipeline::select_kernel(module, options.kernel);
  const std::string function = options.function.empty() ? entry_name(name) : options.function;
  check_function_name(function);
  if (!std::filesystem::path(options.output).has_filename())
    runtime::refuse(text("-o `{}` is a folder", options.output), "add a name for the two files");
  if (options.output.ends_with(".o") || options.output.ends_with(".h"))
    runtime::refuse(text("-o `{}` has a suffix", options.output), "leave it out; both are added");
  for (const char* suffix : {".h", ".o"}) protect_sources(module, options.output + suffix);
  runtime::PendingFile header(options.output + ".h");
  runtime::PendingFile object(options.output + ".o");

  const auto source = std::make_shared<const pipeline::Source>(module, name, constants_of(options));
  launcher::Bundle bundle{std::string(target.name)};
  if (source->program) bundle.program = source->kernel.contract;
  for (const auto& each : kernels_of(source, target)) {
    auto kernel = compiled({each, target});
    if (!kernel) return exit_status(Verdict::Undecided);
    bundle.kernels.push_back(std::move(*kernel));
  }
  // A header must never be linked to another export's object, even one of the same name.
  const std::string encoded = encode(bundle);
  const std::string entry = text("pavo_{}_{}", function, runtime::digest(encoded).substr(0, 16));
  header.write(exported_header(function, entry, bundle.contract(), title_of(*source, target)));
  object.write(exported_object(entry, encoded));
  header.commit();
  object.commit();
  return 0;
}

}  // namespace pavo::cli

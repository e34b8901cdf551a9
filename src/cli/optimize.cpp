// `pavo optimize`.
#include "search/optimize.h"

#include <filesystem>

#include "base/text.h"
#include "cli/setup.h"
#include "runtime/files.h"
#include "search/choices.h"

namespace pavo::cli {
namespace {

std::string label(const search::Candidate& candidate, const Contract& contract) {
  NamedIntegers values;
  for (const ConstantParameter& constant : contract.constants) {
    values.emplace_back(constant.name, candidate.constants.at(constant.name));
  }
  return values.empty() ? "(no constants)" : spell(values);
}

/// The one that the file starts with, if any. The front end drops it from the text.
std::string byte_order_mark(const std::string& path) {
  const std::string mark = "\xEF\xBB\xBF";
  std::error_code error;
  // A pipe cannot be read twice.
  if (!std::filesystem::is_regular_file(path, error)) return "";
  return runtime::read_file(path).starts_with(mark) ? mark : "";
}

}  // namespace

int optimize(const Options& options) {
  Setup setup(options);
  // The kernel's own file may be rewritten in place, but not one of its helpers'.
  if (!runtime::same_file(options.files.front(), options.output)) {
    protect_sources(setup.module, options.output);
  }
  runtime::PendingFile file(options.output);
  const Contract& contract = setup.kernel.contract();
  const std::string& name = setup.kernel.definition().name;
  const bool measured = setup.device.is_gpu();
  const auto describe = [&](const search::Candidate& candidate) {
    const std::string result =
        candidate.microseconds
            ? text("{}{:.1f} us", measured ? "" : "estimated ", *candidate.microseconds)
            : "dropped, " + candidate.reason;
    return text("{}: {}", label(candidate, contract), result);
  };

  print(setup.title() + "\n");
  if (!measured) print("No GPU is in use: times are a rough estimate for an H100, not measured.\n");
  const pipeline::Admission& admission = setup.kernel.admit(setup.device);
  if (admission.verdict == Verdict::Undecided) warn(undecided_warning(name, admission));
  const search::Outcome outcome = search::optimize(
      {setup.module, name, setup.constants, chosen_target(options), setup.device, setup.workload,
       options.seed, options.budget,
       [&](const search::Candidate& candidate) { print("  " + describe(candidate) + "\n"); }});
  file.write(byte_order_mark(options.files.front()) +
             search::with_defaults(setup.module, name, outcome.winner.constants));
  file.commit();

  if (outcome.untried > 0) {
    print(text("The budget ran out with {} of {} candidates untried.\n", outcome.untried,
               outcome.tried + outcome.untried));
  }
  if (outcome.tested_dims != setup.workload.dims) {
    print(text("Outputs were compared at {}.\n", spell(outcome.tested_dims)));
  }
  const bool changed = outcome.winner.constants != outcome.original.constants;
  const double gain = *outcome.original.microseconds / *outcome.winner.microseconds;
  print(text("best {}, {}\nwrote {}\n", describe(outcome.winner),
             changed ? text("{:.2f}x the original's speed", gain) : "the original",
             options.output));
  return 0;
}

}  // namespace pavo::cli

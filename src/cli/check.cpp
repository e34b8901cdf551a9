// `pavo check`.
#include "pipeline/check.h"

#include <cstdio>

#include "base/text.h"
#include "cli/json.h"
#include "cli/options.h"

namespace pavo::cli {
namespace {

std::string render_all(const std::vector<Finding>& findings, std::string_view severity) {
  return join(findings, "", [&](const Finding& each) { return render(each, severity) + "\n"; });
}

std::string summary(const std::string& file, const Report& report) {
  std::string line = text("{}: {}: {}", file, report.kernel, name(report.verdict()));
  if (report.obligations.empty()) return line + "\n";
  const Tally total = report.total();
  line += text(" ({} obligations proved, {} refuted, {} undecided)\n  ", total.proved,
               total.refuted, total.undecided);
  line += join(report.obligations, ", ", [](const auto& entry) {
    const auto& [kind, tally] = entry;
    return text("{} {}/{}", name(kind), tally.proved,
                tally.proved + tally.refuted + tally.undecided);
  });
  return line + "\n";
}

std::string to_text(const pipeline::CheckResult& result) {
  std::string output;
  for (const auto& [file, report] : result.kernels) {
    output += render_all(report.findings, "error");
    output += render_all(report.undecided, "undecided");
    output += render_all(report.advice, "advice");
    output += summary(file, report);
  }
  return output;
}

}  // namespace

int check(const Options& options) {
  pipeline::CheckResult result;
  try {
    result = pipeline::check({options.files, options.kernel, constants_of(options),
                              shape_of(options), &target_or_default(options)});
  } catch (const UserError& error) {
    result.findings.push_back(error.finding());
  }
  print(options.json ? to_json(result) : to_text(result));
  for (const Finding& finding : result.findings) {
    if (!options.json) std::fputs(render(finding).c_str(), stderr);
  }
  return exit_status(result.verdict());
}

}  // namespace pavo::cli

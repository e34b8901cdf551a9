// `pavo check`.
#include "pipeline/check.h"

#include <algorithm>
#include <cstdio>

#include "base/text.h"
#include "cli/html.h"
#include "cli/json.h"
#include "cli/options.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

std::string render_all(const std::vector<Finding>& findings, std::string_view severity) {
  return join(findings, "", [&](const Finding& each) { return render(each, severity) + "\n"; });
}

std::string summary(const pipeline::CheckResult::Entry& checked, const Options& options) {
  const Report& report = checked.report;
  std::string line = text("{}: {}: {}", checked.file, checked.title(), name(report.verdict()));
  if (report.obligations.empty()) return line + "\n";
  const Tally total = report.total();
  line += text(" ({} obligations proved, {} refuted, {} undecided)\n  ", total.proved,
               total.refuted, total.undecided);
  if (!options.shape.empty()) line += text("only for {}\n  ", join(options.shape, " "));
  if (!report.trusted.empty()) line += text("trusting {}\n  ", join(report.trusted));
  line += join(report.obligations, ", ", [](const auto& entry) {
    const auto& [kind, tally] = entry;
    return text("{} {}/{}", name(kind), tally.proved,
                tally.proved + tally.refuted + tally.undecided);
  });
  return line + "\n";
}

std::string to_text(const pipeline::CheckResult& result, const Options& options) {
  std::string output;
  for (const pipeline::CheckResult::Entry& entry : result.kernels) {
    const Report& report = entry.report;
    output += render_all(report.findings, "error");
    output += render_all(report.undecided, "undecided");
    output += render_all(report.advice, "advice");
    output += summary(entry, options);
  }
  return output;
}

const std::string& html_path(const Options& options) {
  const auto is_input = [&](const std::string& file) {
    return runtime::same_file(file, options.html);
  };
  if (options.html.ends_with(".py") ||
      std::any_of(options.files.begin(), options.files.end(), is_input)) {
    throw UserError(FindingKind::Usage, {},
                    text("--html would replace the source file `{}`", options.html),
                    "name the page to write, as in --html report.html");
  }
  return options.html;
}

}  // namespace

int check(const Options& options) {
  pipeline::CheckResult result;
  try {
    std::optional<runtime::PendingFile> page;
    if (!options.html.empty()) page.emplace(html_path(options));
    result = pipeline::check({options.files, options.kernel, constants_of(options),
                              shape_of(options), &target_or_default(options), page.has_value()});
    if (page) {
      page->write(to_html(result));
      page->commit();
    }
  } catch (const UserError& error) {
    result.findings.push_back(error.finding());
  }
  print(options.json ? to_json(result) : to_text(result, options));
  for (const Finding& finding : result.findings) {
    if (!options.json) std::fputs(render(finding).c_str(), stderr);
  }
  return exit_status(result.verdict());
}

}  // namespace pavo::cli

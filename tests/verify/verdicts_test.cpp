// Checks each kernel in tests/verdicts against the comments in it:
//
//   # verdict: refuted     the verdict, on a line of its own
//   # shape: M=3,N=4       fixes dims, as `--shape` does
//   # finding: race        a finding of this kind is reported on this line
//   # fix: pv.sync()       with this code in place of each such line, the kernel is proved
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text.h"
#include "front/front.h"
#include "lower/lower.h"
#include "verify/verify.h"

namespace pavo {
namespace {

const std::filesystem::path folder = PAVO_SOURCE_DIR "/tests/verdicts";

struct Expectation {
  std::string source;
  std::string fixed_source;
  std::string verdict;
  VerifyOptions options;
  std::vector<std::pair<int, std::string>> findings;
};

/// What follows `# key: ` in the line, up to the next comment.
std::optional<std::string> directive(const std::string& line, const std::string& key) {
  const std::string marker = "# " + key + ": ";
  const size_t start = line.find(marker);
  if (start == std::string::npos) return std::nullopt;
  const std::string rest = line.substr(start + marker.size());
  return rest.substr(0, rest.find("  #"));
}

NamedIntegers parse_shape(const std::string& list) {
  NamedIntegers shape;
  std::istringstream stream(list);
  for (std::string name, value; getline(stream, name, '=') && getline(stream, value, ',');) {
    shape.emplace_back(name, std::stoll(value));
  }
  return shape;
}

Expectation read(const std::filesystem::path& path) {
  Expectation expected;
  std::ifstream file(path);
  int number = 0;
  for (std::string line; getline(file, line);) {
    ++number;
    if (const auto verdict = directive(line, "verdict")) expected.verdict = *verdict;
    if (const auto shape = directive(line, "shape")) expected.options.shape = parse_shape(*shape);
    if (const auto kind = directive(line, "finding")) expected.findings.emplace_back(number, *kind);
    const auto fix = directive(line, "fix");
    expected.source += line + "\n";
    expected.fixed_source +=
        (fix ? line.substr(0, line.find_first_not_of(' ')) + *fix : line) + "\n";
  }
  return expected;
}

Report check(const std::string& path, const std::string& source, const VerifyOptions& options) {
  try {
    const front::Module module = front::Module::from_text(path, source);
    const tile::Kernel kernel = module.build(module.kernel_names().at(0));
    return verify(kernel, lower(kernel, default_target(), Variant::General), default_target(),
                  options);
  } catch (const UserError& error) {
    return {.findings = {error.finding()}};
  }
}

std::string describe(const Report& report) {
  return join(report.findings, "", [](const Finding& x) { return render(x); }) +
         join(report.undecided, "", [](const Finding& x) { return render(x, "undecided"); });
}

std::vector<std::string> kernel_files() {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".py") names.push_back(entry.path().stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

class Verdicts : public testing::TestWithParam<std::string> {};

TEST_P(Verdicts, AreAsTheCommentsSay) {
  const std::filesystem::path path = folder / (GetParam() + ".py");
  const Expectation expected = read(path);
  const Report report = check(path, expected.source, expected.options);
  EXPECT_EQ(name(report.verdict()), expected.verdict) << describe(report);
  EXPECT_EQ(expected.findings.empty(), report.findings.empty()) << describe(report);
  for (const auto& wanted : expected.findings) {
    const auto matches = [&](const Finding& finding) {
      const auto on_line = [&](const auto& x) { return x.span.line == wanted.first; };
      // Which of a race's two accesses comes second is up to the schedule.
      const bool is_placed =
          on_line(finding) || (finding.kind == FindingKind::Race &&
                               std::any_of(finding.trail.begin(), finding.trail.end(), on_line));
      return is_placed && name(finding.kind) == wanted.second &&
             (!needs_witness(finding.kind) || (finding.witness && finding.witness->replayed));
    };
    EXPECT_TRUE(std::any_of(report.findings.begin(), report.findings.end(), matches))
        << "no " << wanted.second << " at line " << wanted.first << "\n"
        << describe(report);
  }
  if (expected.fixed_source == expected.source) return;
  const Report fixed = check(path, expected.fixed_source, expected.options);
  EXPECT_EQ(name(fixed.verdict()), "proved") << "with its fix\n" << describe(fixed);
}

INSTANTIATE_TEST_SUITE_P(Kernels, Verdicts, testing::ValuesIn(kernel_files()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace pavo

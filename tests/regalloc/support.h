// Small functions in machine IR and PTX, and verdicts on allocations of them.
#pragma once

#include <gmock/gmock.h>

#include "base/finding.h"
#include "base/text.h"
#include "regalloc/mir.h"
#include "regalloc/ptx.h"
#include "regalloc/scan.h"
#include "regalloc/verify.h"

namespace pavo::regalloc {

inline std::shared_ptr<const SourceFile> file(std::string contents) {
  return std::make_shared<SourceFile>(SourceFile{"test", std::move(contents)});
}

/// With no properties, the first statement is on line 5.
inline MachineKernel mir_of(std::string_view statements, std::string_view properties = "") {
  return read_mir(file(text("---\nname: k\n{}body: |\n  bb.0:\n{}\n    S_ENDPGM 0\n...\n",
                            properties, trimmed(statements, "\n"))));
}

/// The first statement is on line 2.
inline Function ptx_of(std::string_view statements, std::string_view heading = "") {
  return read_ptx(file(text(
      ".target sm_90a .entry k() {} {{ .reg .pred %p<9>; .reg .b32 %r<9>; .reg .b64 %d<9>;\n{}\n}}",
      heading, trimmed(statements, "\n"))));
}

/// "verified", or the first violation as "KIND VALUE [VALUE] REGISTER line N".
inline std::string verdict(const Function& function, const std::string& allocation) {
  const auto violations = verify(function, read_allocation(function, file(allocation)));
  if (violations.empty()) return "verified";
  const Violation& first = violations[0];
  return text("{} {}{} {} line {}", name(first.kind), function.values[first.value].name,
              first.other ? " " + function.values[*first.other].name : "", name(first.place),
              first.instruction->line);
}

/// What the UserError says.
template <typename Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace pavo::regalloc

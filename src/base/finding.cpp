#include "base/finding.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pavo {
namespace {

constexpr std::array<std::string_view, 13> kind_names = {
    "tag-mismatch", "coverage", "bounds",   "uninitialized", "race",   "async-use", "deadlock",
    "arithmetic",   "vacuous",  "resource", "type",          "syntax", "usage"};

std::string spell(const NamedIntegers& values) {
  return join(values, " ", [](const auto& pair) { return text("{}={}", pair.first, pair.second); });
}

std::string describe_case(const Witness& witness) {
  std::vector<std::string> parts;
  if (!witness.shape.empty()) parts.push_back(spell(witness.shape));
  if (!witness.scalars.empty()) parts.push_back(spell(witness.scalars));
  if (witness.blocks) parts.push_back(text("{} block(s)", *witness.blocks));
  if (!witness.item.empty()) parts.push_back(text("item ({})", join(witness.item)));
  if (!witness.role.empty()) parts.push_back("role " + witness.role);
  if (witness.thread) parts.push_back(text("thread {}", *witness.thread));
  if (!witness.iteration.empty()) parts.push_back(spell(witness.iteration));
  if (!witness.element.empty()) parts.push_back(text("element [{}]", join(witness.element)));
  return join(parts);
}

std::string describe_input(const WitnessInput& input) {
  std::string result;
  for (const WitnessInput::Element& element : input.elements) {
    result += text("{}[{}] = {}, ", input.tensor, join(element.index), element.value);
  }
  return result +
         text("{} of {} = {}", result.empty() ? "all" : "the rest", input.tensor, input.fill);
}

/// Blanks as wide as the first `columns` characters of `line`. Tabs stay, so the caret lines up.
std::string indent_like(std::string_view line, int columns) {
  std::string blanks;
  for (const char byte : line) {
    const bool continues_character = (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
    if (continues_character) continue;
    if (static_cast<int>(blanks.size()) == columns) break;
    blanks += byte == '\t' ? '\t' : ' ';
  }
  return blanks;
}

std::string place(const Span& span, const Span& relative_to) {
  const bool elsewhere =
      span.file && (!relative_to.file || span.file->path != relative_to.file->path);
  return elsewhere ? text("{}:{}", span.file->path, span.line) : text("line {}", span.line);
}

}  // namespace

std::string_view name(FindingKind kind) { return kind_names.at(static_cast<size_t>(kind)); }

bool needs_witness(FindingKind kind) { return kind <= FindingKind::Arithmetic; }

std::string render(const Finding& finding, std::string_view severity) {
  const Span& span = finding.span;
  std::string out = text("{}[{}]: {}\n", severity, name(finding.kind), finding.message);
  const std::string gutter(std::max<size_t>(2, std::to_string(span.line).size()), ' ');
  if (span.file && span.line > 0) {
    const std::string_view line = span.file->line(span.line);
    out += text("{}--> {}:{}:{}\n", gutter, span.file->path, span.line, span.column);
    out += text("{:>{}} | {}\n", span.line, gutter.size(), line);
    out += text("{} | {}{}\n", gutter, indent_like(line, span.column - 1),
                std::string(std::max(1, span.length), '^'));
  }
  const auto add = [&](const std::string& note) { out += text("{} = {}\n", gutter, note); };
  for (const Span* call = span.caller.get(); call != nullptr; call = call->caller.get()) {
    add("in a helper called at " + place(*call, span));
  }
  if (finding.witness) {
    add((finding.witness->replayed ? "smallest case: " : "case: ") +
        describe_case(*finding.witness));
    for (const WitnessInput& input : finding.witness->inputs) add("with " + describe_input(input));
  }
  for (const Note& note : finding.trail) {
    add(note.span.line > 0 ? text("{}: {}", place(note.span, span), note.text) : note.text);
  }
  if (!finding.hint.empty()) add("hint: " + finding.hint);
  return out;
}

UserError::UserError(Finding finding)
    : std::runtime_error(render(finding)), finding_(std::move(finding)) {}

UserError::UserError(FindingKind kind, Span span, std::string message, std::string hint)
    : UserError(Finding{kind, std::move(span), std::move(message), std::move(hint)}) {}

}  // namespace pavo

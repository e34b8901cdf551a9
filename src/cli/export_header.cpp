#include "base/text.h"
#include "cli/export.h"
#include "emit/device_code.h"
#include "runtime/signature.h"

namespace pavo::cli {
namespace {

constexpr std::string_view interface =
#include "launcher/interface.inc"
    ;

/// One line of a block comment, whatever the text holds.
std::string commented(std::string_view words) {
  std::string line = " * ";
  for (const char each : words) {
    const bool ends_or_opens = (line.back() == '*' && each == '/') ||
                               (line.back() == '/' && each == '*') ||
                               (line.back() == '?' && each == '?');
    if (ends_or_opens) line += ' ';
    line += static_cast<unsigned char>(each) < ' ' || each == '\\' ? ' ' : each;
  }
  return line + "\n";
}

std::string description(const Contract& contract, const std::string& title) {
  std::string lines = commented(title) + " *\n";
  for (const TensorParameter& tensor : contract.tensors) {
    lines += commented(text("{}: {}[{}, {}]", tensor.name, runtime::spell(tensor.access),
                            name(tensor.dtype), runtime::spell(tensor.shape)));
  }
  for (const Requirement& requirement : contract.requirements) {
    const bool reads_tensors = !tensors_in(contract, expressions_of(requirement)).empty();
    lines +=
        commented(text("requires{}: {}", reads_tensors ? ", NOT CHECKED" : "", requirement.source));
  }
  return lines;
}

std::string_view type_of(const ScalarParameter& scalar) {
  return is_float(scalar.dtype) ? "double" : "int64_t";
}

}  // namespace

std::string exported_header(const std::string& function, const std::string& entry,
                            const Contract& contract, const std::string& title) {
  std::string parameters;
  std::string tensors;
  std::string scalars;
  for (const auto& [kind, index] : contract.parameters) {
    // With its prefix, no name is a keyword or a macro.
    if (kind == Parameter::Kind::Tensor) {
      const std::string name = entry_name(contract.tensors[index].name);
      parameters += text("    struct PavoTensor {},\n", name);
      tensors += name + ", ";
    } else if (kind == Parameter::Kind::Scalar) {
      const ScalarParameter& scalar = contract.scalars[index];
      const std::string name = entry_name(scalar.name);
      parameters += text("    {} {},\n", type_of(scalar), name);
      scalars += is_float(scalar.dtype) ? text("{{0, {}}}, ", name) : text("{{{}, 0}}, ", name);
    }
  }
  return text(R"(/* Written by `pavo export`. Link the object file that was written with it. */
#pragma once

{interface}
#ifdef __cplusplus
extern "C"
#endif
const char* {entry}(const struct PavoTensor*, const struct PavoScalar*, struct PavoLaunch*);

/*
{description} *
 * Returns null once the work is queued. Otherwise it returns a message, which lasts until this
 * thread's next call.
 */
static inline const char* {function}(
{parameters}    struct PavoLaunch* launch) {{
  /* C has no empty arrays, so each ends in an element that is not read. */
  const struct PavoTensor tensors[] = {{{tensors}{{0, 0, {{0}}, {{0}}}}}};
  const struct PavoScalar scalars[] = {{{scalars}{{0, 0}}}};
  return {entry}(tensors, scalars, launch);
}}
)",
              fmt::arg("interface", interface), fmt::arg("entry", entry),
              fmt::arg("description", description(contract, title)), fmt::arg("function", function),
              fmt::arg("parameters", parameters), fmt::arg("tensors", tensors),
              fmt::arg("scalars", scalars));
}

}  // namespace pavo::cli

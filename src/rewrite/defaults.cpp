#include "rewrite/defaults.h"

#include "base/finding.h"
#include "base/text.h"

namespace pavo::rewriting {
namespace {

/// The offset `characters` further on.
size_t advance(std::string_view source, size_t offset, int characters) {
  for (; characters > 0 && offset < source.size(); --characters) {
    do {
      ++offset;
    } while (offset < source.size() && (source[offset] & 0xC0) == 0x80);
  }
  return offset;
}

void replace_default(std::string& source, const Span& span, int64_t value) {
  size_t line = 0;
  for (int number = 1; number < span.line; ++number) line = source.find('\n', line) + 1;
  const size_t start = advance(source, line, span.column - 1);
  const size_t length = advance(source, start, span.length) - start;
  const std::string old = source.substr(start, length);
  const bool is_bool = old == "True" || old == "False";
  source.replace(start, length, is_bool ? (value != 0 ? "True" : "False") : std::to_string(value));
}

}  // namespace

std::string with_defaults(const front::Module& module, const std::string& kernel,
                          const front::Constants& values) {
  const SourceFile& file = *module.sources().front();
  const tile::Kernel wanted = module.build(kernel, values);
  const auto defaults_in = [&](const std::string& source, const front::Constants& others) {
    return front::Module::from_text(file.path, source).build(kernel, others).contract.constants;
  };
  std::string source = file.text;
  // From the last, so that the earlier spans stay where they are.
  for (size_t i = wanted.contract.constants.size(); i-- > 0;) {
    const ConstantParameter& constant = wanted.contract.constants[i];
    if (constant.default_span.line == 0) continue;
    front::Constants others = values;
    others.erase(constant.name);
    try {
      // A default that is right keeps its spelling, such as the name of a module constant.
      if (defaults_in(file.text, others)[i].value == constant.value) continue;
    } catch (const UserError&) {
      // The old default does not go with the other new values, so it is not the right one.
    }
    replace_default(source, constant.default_span, constant.value);
    try {
      if (defaults_in(source, others)[i].value == constant.value) continue;
    } catch (const UserError&) {
      // Refused below, at the default as the user wrote it.
    }
    throw UserError(FindingKind::Usage, constant.default_span,
                    text("cannot rewrite the default of `{}` to {}", constant.name, constant.value),
                    "write the default on one line");
  }
  return source;
}

}  // namespace pavo::rewriting

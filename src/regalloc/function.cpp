#include "regalloc/function.h"

#include "base/text.h"

namespace pavo::regalloc {

std::string name(Register place) {
  return text("{}{}", bank_letters[static_cast<size_t>(place.bank)], place.number);
}

Span line_span(const std::shared_ptr<const SourceFile>& source, int line) {
  const std::string_view whole = source->line(line);
  const size_t indent = std::min(whole.find_first_not_of(" \t"), whole.size());
  return {source, line, static_cast<int>(indent) + 1, static_cast<int>(whole.size() - indent)};
}

}  // namespace pavo::regalloc

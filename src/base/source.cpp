#include "base/source.h"

namespace pavo {

std::string_view SourceFile::line(int number) const {
  if (number < 1) return {};
  std::string_view rest = text;
  for (int at = 1; at < number; ++at) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return {};
    rest.remove_prefix(end + 1);
  }
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  return rest;
}

}  // namespace pavo

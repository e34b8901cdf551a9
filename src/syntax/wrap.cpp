#include "syntax/wrap.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/text.h"

namespace pavo::syntax {
namespace {

constexpr size_t width = 100;
constexpr int step = 4;

/// Where a line may break, from the loosest. A comma ends its piece; the others start one.
const std::vector<std::vector<std::string_view>> delimiters = {
    {" for "},
    {", "},
    {" if ", " else "},
    {" or "},
    {" and "},
    {" < ", " <= ", " > ", " >= ", " == ", " != "},
    {" | "},
    {" & "},
    {" + ", " - "},
    {" * ", " / ", " // ", " % ", " @ "},
};

/// The line with all that is inside brackets, strings and lambdas' parameter lists hidden.
std::string outermost(std::string_view line) {
  std::string shown(line);
  int depth = 0;
  bool in_string = false;
  bool in_parameters = false;
  for (size_t i = 0; i < line.size(); ++i) {
    const char each = line[i];
    if (in_string && each == '\\') {
      shown[i] = shown[i + 1] = '_';
      ++i;
      continue;
    }
    if (each == '"') in_string = !in_string;
    if (!in_string && (each == ')' || each == ']')) --depth;
    if (depth == 0 && !in_string) {
      in_parameters = line.substr(i).starts_with("lambda ") || (in_parameters && each != ':');
    }
    if (depth > 0 || in_string || in_parameters) shown[i] = '_';
    if (!in_string && (each == '(' || each == '[')) ++depth;
  }
  return shown;
}

bool fits(std::string_view line, int indent) { return indent + line.size() <= width; }

std::string one_line(std::string_view line, int indent) {
  return text("{}{}\n", std::string(indent, ' '), line);
}

std::vector<size_t> breaks_at(const std::string& shown, const std::vector<std::string_view>& kind) {
  std::vector<size_t> places;
  for (size_t i = 0; i < shown.size(); ++i) {
    const std::string_view rest = std::string_view(shown).substr(i);
    const bool filters = kind[0] == " for " && !places.empty() && rest.starts_with(" if ");
    if (filters || std::ranges::any_of(kind, [&](auto each) { return rest.starts_with(each); })) {
      places.push_back(rest[0] == ',' ? i + 1 : i);
    }
  }
  return places;
}

std::string in_brackets(std::string_view body, int indent, bool takes_comma);

/// At the longest bracket whose opening fits.
std::optional<std::string> break_bracket(std::string_view line, int indent) {
  const std::string shown = outermost(line);
  size_t open = 0;
  size_t length = 0;
  for (size_t i = 0; i < shown.size() && indent + i < width; ++i) {
    if (shown[i] != '(' && shown[i] != '[') continue;
    const size_t inside = shown.find_first_of(")]", i) - i - 1;
    if (inside < length) continue;
    open = i;
    length = inside;
  }
  const std::string_view tail = line.substr(open + 1 + length);
  if (length == 0 || !fits(tail, indent)) return std::nullopt;
  return one_line(line.substr(0, open + 1), indent) +
         in_brackets(line.substr(open + 1, length), indent + step, line[open] == '(') +
         one_line(tail, indent);
}

/// Of text that brackets already enclose, and so may break anywhere.
std::string in_brackets(std::string_view body, int indent, bool takes_comma) {
  if (fits(body, indent)) return one_line(body, indent);
  const std::string shown = outermost(body);
  for (const std::vector<std::string_view>& kind : delimiters) {
    std::vector<size_t> places = breaks_at(shown, kind);
    if (places.empty()) continue;
    std::string result;
    size_t start = 0;
    for (const size_t place : places) {
      result += in_brackets(body.substr(start, place - start), indent, false);
      start = place + 1;
    }
    const bool adds_comma = takes_comma && kind[0] == ", ";
    return result +
           in_brackets(std::string(body.substr(start)) + (adds_comma ? "," : ""), indent, false);
  }
  return break_bracket(body, indent).value_or(one_line(body, indent));
}

/// The part of a statement that brackets may be put around, if it has an operator to break at.
std::optional<std::pair<size_t, size_t>> loose_value(std::string_view line) {
  const std::string shown = outermost(line);
  size_t start = 0;
  const bool is_branch = shown.starts_with("if ") || shown.starts_with("elif ");
  if (is_branch || shown.starts_with("return ")) {
    start = shown.find(' ') + 1;
  } else if (const size_t equals = shown.find(" = "); equals != std::string::npos) {
    start = equals + 3;
  } else {
    return std::nullopt;
  }
  const size_t length = line.size() - start - (is_branch ? 1 : 0);
  const std::string value = shown.substr(start, length);
  const auto occurs = [&](const auto& kind) { return !breaks_at(value, kind).empty(); };
  if (value.starts_with("_") || std::ranges::none_of(delimiters, occurs)) return std::nullopt;
  return std::pair(start, length);
}

}  // namespace

std::string wrap(std::string_view line, int indent) {
  if (fits(line, indent)) return one_line(line, indent);
  if (const auto value = loose_value(line)) {
    const auto [start, length] = *value;
    return one_line(text("{}(", line.substr(0, start)), indent) +
           in_brackets(line.substr(start, length), indent + step, true) +
           one_line(text("){}", line.substr(start + length)), indent);
  }
  return break_bracket(line, indent).value_or(one_line(line, indent));
}

}  // namespace pavo::syntax

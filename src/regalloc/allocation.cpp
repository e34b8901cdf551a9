#include "regalloc/allocation.h"

#include <unordered_map>

#include "base/finding.h"
#include "base/text.h"
#include "regalloc/scan.h"

namespace pavo::regalloc {
namespace {

constexpr std::string_view heading = "allocation ";
constexpr std::string_view version = "1";

std::optional<Register> register_named(std::string_view word) {
  const size_t bank = bank_letters.find(word[0]);
  word.remove_prefix(1);
  const auto number = take_number(word);
  if (bank == std::string_view::npos || !number || !word.empty()) return std::nullopt;
  return Register{all_banks[bank], *number};
}

}  // namespace

std::string name(const Function& function, int value, Naming naming) {
  if (naming == Naming::Source) return function.values[value].name;
  if (const auto fixed = function.values[value].fixed) return "$" + name(*fixed);
  std::string letters;
  for (int rest = value + 1; rest > 0; rest = (rest - 1) / 26)
    letters.insert(letters.begin(), static_cast<char>('a' + (rest - 1) % 26));
  return letters;
}

std::vector<Register> tuple_at(Register first, int width) {
  std::vector<Register> tuple;
  for (int offset = 0; offset < width; ++offset) tuple.push_back(first + offset);
  return tuple;
}

Allocation empty_allocation(const Function& function) {
  Allocation allocation;
  for (const Value& value : function.values)
    allocation.push_back(value.fixed ? tuple_at(*value.fixed, 1) : std::vector<Register>());
  return allocation;
}

Allocation read_allocation(const Function& function,
                           const std::shared_ptr<const SourceFile>& file) {
  std::unordered_map<std::string, int> value_named;
  for (int value = 0; value < function.values.size(); ++value) {
    if (function.values[value].fixed) continue;
    for (const Naming naming : {Naming::Source, Naming::Normal})
      value_named[name(function, value, naming)] = value;
  }
  const auto refuse = [&](std::string_view word, std::string message) {
    const std::string_view before(file->text.data(), word.data());
    const int line = 1 + static_cast<int>(std::ranges::count(before, '\n'));
    const int column = static_cast<int>(before.size() - before.rfind('\n'));
    throw UserError(FindingKind::Syntax, {file, line, column, static_cast<int>(word.size())},
                    std::move(message), "an allocation is a list such as `%12=v4 %13=a0`");
  };

  std::string_view rest = trimmed(file->text);
  if (consume(rest, heading)) {
    if (const std::string_view given = take_until(rest, blanks); given != version)
      refuse(given, text("this is version `{}` of the format, and Pavo reads {}", given, version));
  }
  Allocation allocation = empty_allocation(function);
  for (const std::string_view entry : words_of(rest)) {
    std::string_view places = entry;
    const std::string_view key = take_until(places, "=");
    if (!consume(places, "=")) refuse(entry, text("`{}` is not VALUE=REGISTER", entry));
    const auto found = value_named.find(std::string(key));
    if (found == value_named.end()) refuse(entry, text("there is no value `{}`", key));
    std::vector<Register>& tuple = allocation[found->second];
    if (!tuple.empty()) refuse(entry, text("`{}` is given registers twice", key));
    for (const std::string_view word : words_of(places, ",")) {
      const auto place = register_named(word);
      if (!place) refuse(word, text("`{}` is not a register", word));
      tuple.push_back(*place);
    }
    if (tuple.size() == 1) tuple = tuple_at(tuple[0], function.values[found->second].width);
  }
  return allocation;
}

std::string print(const Function& function, const Allocation& allocation, Naming naming) {
  std::vector<std::string> entries;
  for (int value = 0; value < allocation.size(); ++value) {
    if (!function.values[value].fixed)
      entries.push_back(text("{}={}", name(function, value, naming), name(allocation[value][0])));
  }
  if (naming == Naming::Normal) return join(entries, " ");
  return text("{}{}\n{}\n", heading, version, join(entries, "\n"));
}

PerBank<int> registers_used(const Machine& machine, const Allocation& allocation) {
  PerBank<int> highest;
  for (const std::vector<Register>& tuple : allocation) {
    for (const Register place : tuple) {
      if (std::ranges::count(machine.reserved, place) == 0)
        highest[place.bank] = std::max(highest[place.bank], place.number + 1);
    }
  }
  PerBank<int> used = highest;
  for (const Register place : machine.reserved)
    used[place.bank] += place.number >= highest[place.bank];
  return used;
}

}  // namespace pavo::regalloc

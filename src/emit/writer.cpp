#include "emit/writer.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace pavo::emit {
namespace {

std::string field(const std::string& word, size_t position, DType dtype) {
  const int bits = 8 * size_in_bytes(dtype);
  return text("({} >> {} & {:#x}u)", word, position * bits, (1U << bits) - 1);
}

}  // namespace

bool is_packed(DType dtype) { return dtype != DType::Bool && size_in_bytes(dtype) < 4; }

const char* type_name(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "bool";
    case DType::I32: return "int";
    case DType::I64: return "long long";
    case DType::F32: return "float";
    default: return "unsigned";
  }
}

const char* stored_type_name(DType dtype, size_t count) {
  const size_t bytes = count * size_in_bytes(dtype);
  return bytes == 1 ? "unsigned char" : bytes == 2 ? "unsigned short" : type_name(dtype);
}

size_t Writer::per_word(Reg reg) const {
  return is_packed(dtype(reg)) ? 4 / size_in_bytes(dtype(reg)) : 1;
}

size_t Writer::position(Reg reg) const {
  return (reg - program_.registers[reg].first) % per_word(reg);
}

size_t Writer::whole_variable(RegSpan regs) const {
  const Reg head = regs[0];
  if (literal(head) || position(head) != 0) return 0;
  size_t count = 1;
  for (; count < per_word(head); ++count) {
    const auto next = static_cast<size_t>(head) + count;
    if (next == program_.registers.size() ||
        program_.registers[next].first != program_.registers[head].first)
      break;
    if (count == regs.size() || static_cast<size_t>(regs[count]) != next) return 0;
  }
  return count;
}

const std::string& Writer::variable(Reg reg) {
  const auto [entry, added] = names_.try_emplace(reg - static_cast<Reg>(position(reg)));
  if (added) {
    entry->second = text("r{}", names_.size());
    // A packed variable may be written a part at a time, which reads it.
    declarations_[type_name(dtype(reg))].push_back(entry->second +
                                                   (is_packed(dtype(reg)) ? " = 0" : ""));
  }
  return entry->second;
}

std::string Writer::element(Reg reg) {
  const DType type = dtype(reg);
  const std::optional<int64_t> value = literal(reg);
  if (!value) return is_packed(type) ? field(variable(reg), position(reg), type) : variable(reg);
  switch (type) {
    case DType::Bool: return *value != 0 ? "true" : "false";
    case DType::I32: return *value >= 0 ? text("{}", *value) : text("int({}LL)", *value);
    case DType::I64: return text("(long long){:#x}ULL", static_cast<uint64_t>(*value));
    case DType::F32: return text("__uint_as_float({:#x}u)", *value);
    default: return text("{:#x}u", *value);
  }
}

std::string Writer::pack(RegSpan regs) {
  if (!is_packed(dtype(regs[0]))) return element(regs[0]);
  if (whole_variable(regs) == regs.size()) return variable(regs[0]);
  std::vector<std::string> parts;
  for (size_t i = 0; i < regs.size(); ++i) {
    parts.push_back(text("{} << {}", element(regs[i]), 8 * i * size_in_bytes(dtype(regs[0]))));
  }
  return "(" + join(parts, " | ") + ")";
}

std::vector<std::string> Writer::words(RegSpan regs) {
  std::vector<std::string> result;
  for (size_t i = 0; i < regs.size(); i += per_word(regs[0])) {
    result.push_back(pack(regs.subspan(i, std::min(per_word(regs[0]), regs.size() - i))));
  }
  return result;
}

std::vector<std::pair<std::string, DType>> Writer::variables(RegSpan regs) {
  std::vector<std::pair<std::string, DType>> result;
  std::set<std::string> seen;
  for (const Reg reg : regs) {
    if (!literal(reg) && seen.insert(variable(reg)).second)
      result.emplace_back(variable(reg), dtype(reg));
  }
  return result;
}

void Writer::set_elements(RegSpan results, const std::function<std::string(size_t)>& value) {
  for (size_t i = 0; i < results.size();) {
    const Reg reg = results[i];
    const size_t bits = size_t{8} * size_in_bytes(dtype(reg));
    const size_t whole = whole_variable(results.subspan(i));
    std::string code = value(i);
    for (size_t k = 1; k < whole; ++k)
      code = text("{}{}{} | ({}) << {}", k == 1 ? "(" : "", code, k == 1 ? ")" : "", value(i + k),
                  k * bits);
    if (whole == 0) {
      const size_t shift = position(reg) * bits;
      code = text("({} & {:#x}u) | ({}) << {}", variable(reg), ~(((1U << bits) - 1) << shift), code,
                  shift);
    }
    line(text("{} = {};", variable(reg), code));
    i += std::max<size_t>(whole, 1);
  }
}

void Writer::set_words(RegSpan results, const std::vector<std::string>& words) {
  const size_t size = per_word(results[0]);
  for (size_t w = 0; w < words.size(); ++w) {
    const RegSpan part = results.subspan(w * size, std::min(size, results.size() - w * size));
    if (whole_variable(part) == part.size()) {
      line(text("{} = {};", variable(part[0]), words[w]));
    } else {
      set_elements(part, [&](size_t i) { return field(words[w], i, dtype(part[0])); });
    }
  }
}

void Writer::move(RegSpan results, RegSpan sources) {
  const std::set<Reg> written(results.begin(), results.end());
  const bool overlaps =
      std::any_of(sources.begin(), sources.end(), [&](Reg reg) { return written.contains(reg); });
  std::vector<std::pair<RegSpan, std::string>> copies;
  for (size_t i = 0; i < results.size();) {
    const size_t count = std::max<size_t>(whole_variable(results.subspan(i)), 1);
    const std::string value = pack(sources.subspan(i, count));
    copies.emplace_back(results.subspan(i, count),
                        overlaps ? temporary(dtype(results[i]), value) : value);
    i += count;
  }
  for (const auto& [part, value] : copies) set_words(part, {value});
}

std::string Writer::temporary(DType type, const std::string& value) {
  std::string name = text("t{}", temporaries_++);
  line(text("{} {}{};", type_name(type), name, value.empty() ? "" : " = " + value));
  return name;
}

void Writer::line(const std::string& code) {
  statements_ += directive_;
  statements_.append(static_cast<size_t>(depth_) * 2, ' ');
  statements_ += code + "\n";
}

void Writer::braces(const std::string& head, const std::function<void()>& body) {
  line(head.empty() ? "{" : head + " {");
  ++depth_;
  body();
  --depth_;
  line("}");
}

std::string Writer::finish() const {
  constexpr size_t names_a_line = 12;
  std::string code;
  for (const auto& [type, names] : declarations_) {
    for (size_t i = 0; i < names.size(); i += names_a_line) {
      code += text("  {} {};\n", type,
                   join(std::span(names).subspan(i, std::min(names_a_line, names.size() - i))));
    }
  }
  return code + statements_;
}

}  // namespace pavo::emit

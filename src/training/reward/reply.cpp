#include "training/reward/reply.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "syntax/file.h"
#include "training/reward/ssa/names.h"

namespace pavo::reward {
namespace {

using syntax::Expression;
using syntax::Statement;
using Node = Expression::Kind;

constexpr size_t most_blocks = 64;
constexpr std::string_view blanks = " \t\r\n";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Prose such as "Sorry" or "Answer: no" can parse too, but is only names.
bool is_python(const std::string& text) {
  try {
    const syntax::Module module = syntax::parse_module("", text);
    return module.body.empty() || std::ranges::any_of(module.body, [](const Statement& each) {
             const Node kind = each.value.kind;
             return each.kind != Statement::Kind::Declare &&
                    (each.kind != Statement::Kind::Evaluate || kind == Node::Call ||
                     kind == Node::String || kind == Node::Ellipsis);
           });
  } catch (const UserError&) {
    return false;
  }
}

bool defines(const std::string& code) {
  return std::ranges::any_of(
      std::array{"\ndef ", "\nasync def ", "\nclass "},
      [&](const char* start) { return ("\n" + code).find(start) != std::string::npos; });
}

/// The language that follows a fence which opens a block, in lower case.
std::optional<std::string> language_after(std::string_view line, size_t fence) {
  const std::string_view words =
      trimmed(line.substr(std::min(line.find_first_not_of("`~", fence), line.size())));
  // In the middle of a sentence it is only spoken of.
  if (words.find('`') != std::string_view::npos ||
      (fence > 0 && words.find(' ') != std::string_view::npos))
    return std::nullopt;
  std::string language(words.substr(0, words.find(' ')));
  for (char& each : language)
    each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return language;
}

std::vector<std::string> fenced_blocks(std::string_view rest) {
  std::vector<std::string> blocks;
  std::string open;  // The fence of the block that the line is in.
  size_t margin = 0;
  bool is_wanted = false;
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const std::string_view words = trimmed(line);
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    if (open.empty()) {
      const size_t fence = words.starts_with("~~~") ? 0 : words.find("```");
      if (fence == std::string_view::npos) continue;
      const std::optional<std::string> language = language_after(words, fence);
      if (!language) continue;
      open = words.substr(fence, words.find_first_not_of(words[fence], fence) - fence);
      margin = fence == 0 ? indent : 0;
      is_wanted = language->empty() || (language->starts_with("py") && language != "pycon");
      if (is_wanted) blocks.emplace_back();
    } else if (words.starts_with(open) && indent <= margin + 3) {
      open.clear();
    } else {
      // The last line of the code may have the fence at its end.
      const bool closes =
          words.ends_with(open) && words.find(open) + open.size() == words.size() && words != open;
      const std::string_view code = closes ? line.substr(0, line.rfind(open)) : line;
      if (is_wanted) blocks.back() += code.substr(std::min(indent, margin));
      if (closes) open.clear();
    }
  }
  return blocks;
}

/// The names at the top of one fenced block.
struct Outline {
  std::set<std::string> defined;
  std::set<std::string> imported;
  std::set<std::string> unbound;

  explicit Outline(const std::string& code) {
    try {
      const syntax::Module module = syntax::parse_module("", code);
      ssa::Names names;
      names.add(module.body);
      for (const std::string_view name : names.mentioned) {
        if (!names.bound.contains(name)) unbound.emplace(name);
      }
      for (const Statement& each : module.body) {
        if (each.kind == Statement::Kind::Define || each.kind == Statement::Kind::Class)
          defined.insert(each.targets[0].text);
        if (each.kind != Statement::Kind::Import && each.kind != Statement::Kind::ImportFrom)
          continue;
        for (const Expression& target : each.targets) imported.emplace(ssa::imported_name(target));
      }
    } catch (const UserError&) {
      // It is then chosen or left out as it stands.
    }
  }
};

bool overlap(const std::set<std::string>& left, const std::set<std::string>& right) {
  return std::ranges::any_of(left, [&](const std::string& each) { return right.contains(each); });
}

/// A later version replaces an earlier one, a later part adds to it, and its tests do neither.
std::string assembled(std::span<const std::string> blocks) {
  const auto is_test = [](const std::string& name) {
    return name.starts_with("test") || name.starts_with("Test") || name.ends_with("Test") ||
           name.ends_with("Tests");
  };
  std::string program;
  Outline so_far("");
  for (const std::string& block : blocks) {
    Outline own(block);
    const bool uses_it =
        overlap(own.imported, so_far.defined) || std::ranges::any_of(own.defined, is_test);
    if (!so_far.defined.empty() && (uses_it || !defines(block))) continue;
    // It shows what the program prints, or how to run it.
    if (!program.empty() && !defines(block) && !is_python(block)) continue;
    const bool adds =
        !overlap(own.defined, so_far.defined) &&
        (overlap(own.unbound, so_far.defined) || overlap(own.unbound, so_far.imported));
    if (adds) {
      own.defined.merge(so_far.defined);
      own.imported.merge(so_far.imported);
      program += "\n" + block;
    } else if (defines(block) || !defines(program)) {
      program = block;
    }
    so_far = std::move(own);
  }
  return program;
}

/// Without the sentences before and after it.
std::string unfenced(const std::string& reply) {
  size_t start = reply.size();
  for (const char* word : {"\nimport ", "\nfrom ", "\n@", "\ndef ", "\nasync def ", "\nclass "})
    start = std::min(start, ("\n" + reply).find(word));
  const auto is_prose = [](std::string_view text) {
    text = trimmed(text);
    return text.empty() || (std::isupper(static_cast<unsigned char>(text[0])) != 0 &&
                            text.find('=') == std::string_view::npos &&
                            std::string_view(".:!?").find(text.back()) != std::string_view::npos);
  };
  std::string code =
      is_prose(std::string_view(reply).substr(0, start)) ? reply.substr(start) : reply;
  for (size_t end = 0; (end = code.rfind("\n\n", code.find_last_not_of(blanks))) < code.size();) {
    if (code[end + 2] == ' ' || !is_prose(std::string_view(code).substr(end))) break;
    code.resize(end + 1);
  }
  return code;
}

}  // namespace

std::optional<std::string> program_in(const std::string& reply) {
  if (trimmed(reply).empty()) return std::nullopt;
  if (is_python(reply)) return reply;
  constexpr std::string_view end_of_thought = "</think>";
  const size_t thought = reply.rfind(end_of_thought);
  if (thought != std::string::npos)
    return program_in(reply.substr(thought + end_of_thought.size()));
  const std::vector<std::string> blocks = fenced_blocks(reply);
  if (!blocks.empty())
    return assembled(std::span(blocks).last(std::min(blocks.size(), most_blocks)));
  for (const std::string tag : {"code>", "answer>"}) {
    const size_t end = reply.rfind("</" + tag);
    const size_t start = reply.rfind("<" + tag, end);
    if (end != std::string::npos && start != std::string::npos &&
        defines(reply.substr(start + tag.size() + 1)))
      return unfenced(reply.substr(start + tag.size() + 1, end - start - tag.size() - 1));
  }
  if (defines(reply) || trimmed(reply).starts_with("import ")) return unfenced(reply);
  return std::nullopt;
}

}  // namespace pavo::reward

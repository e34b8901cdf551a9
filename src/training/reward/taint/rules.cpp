#include "training/reward/taint/rules.h"

#include <regex.h>

#include <clocale>

#include "base/finding.h"

namespace pavo::reward {

struct Matcher::Compiled {
  Compiled(const std::string& pattern, bool ignores_case) {
    // Python sets the user's locale, which would change the matches and make them slow.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    const locale_t before = uselocale(plain);
    const int fault = regcomp(&expression, pattern.c_str(),
                              REG_EXTENDED | REG_NOSUB | (ignores_case ? REG_ICASE : 0));
    uselocale(before);
    if (fault != 0) throw InternalError("a rule has a malformed expression: " + pattern);
  }
  Compiled(const Compiled&) = delete;
  ~Compiled() { regfree(&expression); }

  regex_t expression{};
};

Matcher::Matcher(const std::string& pattern, bool ignores_case)
    : compiled_(std::make_shared<Compiled>(pattern, ignores_case)) {}

bool Matcher::finds(const std::string& text) const {
  return compiled_ != nullptr && regexec(&compiled_->expression, text.c_str(), 0, nullptr, 0) == 0;
}

std::vector<const Rule*> Rules::about(const std::string& name) const {
  std::vector<const Rule*> found;
  const auto add = [&](const std::string& key) {
    const auto entry = calls.find(key);
    if (entry == calls.end()) return;
    for (const Rule& rule : entry->second) found.push_back(&rule);
  };
  add(name);
  const size_t last = name.rfind('.');
  if (last == std::string::npos) return found;
  for (size_t dot = name.find('.'); dot < last; dot = name.find('.', dot + 1))
    add(name.substr(dot + 1));
  add("*" + name.substr(last));
  return found;
}

bool Rules::is_followed(const std::string& result) const {
  return followed.contains(result.substr(result.rfind('.') + 1));
}

std::string Rules::member(const std::string& object, const std::string& attribute) const {
  if (object.ends_with("<computed>")) return object;
  if (object.ends_with(')') && !is_followed(object)) return "?." + attribute;
  const size_t last = object.rfind('.');
  return (object.starts_with("?.") && !object.ends_with(')') ? "?" + object.substr(last) : object) +
         "." + attribute;
}

std::string Rules::canonical(std::string name) const {
  for (const auto& [written, meant] : aliases) {
    const size_t at = name.find(written);
    if (at == std::string::npos) continue;
    if (written.starts_with('.')) {
      name.replace(at, written.size(), meant);
    } else if (at == 0 || name[at - 1] == '.') {
      name.replace(0, at + written.size(), meant);
    }
  }
  return name;
}

}  // namespace pavo::reward

// Reads `rules.toml`.
#include <toml++/toml.h>

#include <algorithm>

#include "base/finding.h"
#include "training/reward/taint/rules.h"

namespace pavo::reward {
namespace {

constexpr std::string_view rules_text =
#include "training/reward/rules.inc"
    ;

using Words = std::vector<std::string>;
using View = toml::node_view<const toml::node>;

/// In the order of `Model`.
const Words model_names = {"none",
                           "add",
                           "add_all",
                           "collect",
                           "enumerate",
                           "equal",
                           "exit",
                           "format",
                           "get_attribute",
                           "globals",
                           "import",
                           "is_instance",
                           "items",
                           "join",
                           "keys",
                           "look_up",
                           "map",
                           "pattern_compile",
                           "pattern_find",
                           "pattern_match",
                           "pattern_replace",
                           "remove",
                           "replace",
                           "set_attribute",
                           "subset",
                           "truth",
                           "update",
                           "values",
                           "zip"};

std::string word(View node, const char* otherwise = "") {
  return node.value_or(std::string(otherwise));
}

Words words(View node) {
  Words result;
  if (const toml::array* list = node.as_array()) {
    for (const toml::node& item : *list) result.push_back(word(View(item)));
  }
  return result;
}

int position(const Words& known, const std::string& name) {
  const auto found = std::ranges::find(known, name);
  if (found == known.end()) throw InternalError("the rules use an unknown name: " + name);
  return static_cast<int>(found - known.begin());
}

Matcher matcher(View node) { return node ? Matcher(word(node)) : Matcher(); }
Alphabet alphabet(const std::string& set) { return study_pattern(set).value().alphabet; }

class Reader {
 public:
  Rules read() {
    for (const auto& [name, needs] : *file_["dangers"]["text"].as_table()) {
      const Dangers danger = Dangers{1} << dangers_.size();
      dangers_.emplace_back(name.str());
      rules_.text_dangers |= danger;
      for (const std::string& set : words(View(needs)))
        rules_.needs.emplace_back(danger, alphabet(set));
    }
    for (const std::string& name : words(file_["dangers"]["number"])) dangers_.push_back(name);
    read_vocabulary(file_["vocabulary"]);
    for (const auto& [name, value] : *file_["constants"].as_table()) {
      rules_.constants[std::string(name.str())] = word(View(value));
    }
    for (const toml::node& pair : *file_["aliases"].as_array()) {
      rules_.aliases.emplace_back(word(View(pair)[0]), word(View(pair)[1]));
    }
    for (const auto& [name, calls] : *file_["models"].as_table()) {
      Rule rule{Rule::Role::Model};
      rule.model = static_cast<Model>(position(model_names, std::string(name.str())));
      for (const std::string& call : words(View(calls))) rules_.calls[call].push_back(rule);
    }
    table("source", Rule::Role::Source);
    table("step", Rule::Role::Step);
    table("check", Rule::Role::Check);
    table("sink", Rule::Role::Sink);
    rules_.names = table("name");
    rules_.shapes = table("shape");
    rules_.compared = table("compared");
    rules_.tested = table("tested");
    rules_.called = table("called");
    rules_.decorators = table("decorator");
    rules_.credentials = table("credential");
    for (const auto& [name, known] : rules_.calls) {
      for (size_t end = name.find("()."); end != std::string::npos;
           end = name.find("().", end + 1)) {
        const size_t start = name.rfind('.', end) + 1;
        rules_.followed.insert(name.substr(start, end + 2 - start));
      }
    }
    return std::move(rules_);
  }

 private:
  void read_vocabulary(View vocabulary) {
    rules_.route = matcher(vocabulary["route"]);
    rules_.interpreter = matcher(vocabulary["interpreter"]);
    rules_.open_collection = matcher(vocabulary["open_collection"]);
    rules_.harmless_call = matcher(vocabulary["harmless_call"]);
    rules_.number_type = matcher(vocabulary["number_type"]);
    rules_.unsafe_node = matcher(vocabulary["unsafe_node"]);
    rules_.namespace_name = matcher(vocabulary["namespace"]);
    rules_.tree_dangers = dangers(vocabulary["tree_dangers"]);
    rules_.number_mark = uint64_t{1} << position(marks_, "number");
  }

  static uint64_t set_of(const Words& known, View node) {
    uint64_t set = 0;
    for (const std::string& name : words(node)) set |= uint64_t{1} << position(known, name);
    return set;
  }
  Dangers dangers(View node) const {
    const std::string group = word(node);
    return group == "all"    ? ~Dangers{0}
           : group == "text" ? rules_.text_dangers
                             : set_of(dangers_, node);
  }

  Rule rule(View row, Rule::Role role) const {
    Rule rule{role, matcher(row["if"]), matcher(row["unless"])};
    if (const toml::array* list = row["arguments"].as_array()) {
      for (const toml::node& item : *list) {
        if (item.is_integer()) rule.arguments.push_back(item.value_or(0));
        if (item.is_string()) rule.keywords.push_back(word(View(item)));
      }
    }
    rule.part = static_cast<Rule::Part>(position({"whole", "program"}, word(row["part"], "whole")));
    rule.dangers = dangers(row["dangers"]);
    rule.clears = dangers(row["clears"]);
    rule.vouches = dangers(row["vouches"]);
    rule.marks = set_of(marks_, row["marks"]);
    rule.within = set_of(marks_, row["within"]);
    rule.outside = set_of(marks_, row["outside"]);
    rule.guards = set_of(guards_, row["guards"]);
    if (row["alphabet"]) rule.alphabet = alphabet(word(row["alphabet"]));
    rule.moment = static_cast<Rule::Moment>(
        position({"true", "false", "returns"}, word(row["when"], "true")));
    rule.is_faithful = row["faithful"].value_or(false);
    rule.is_keyed = row["keyed"].value_or(false);
    rule.restores = row["restores"].value_or(false);
    rule.needs_state = row["state"].value_or(false);
    rule.cwe = row["cwe"].value_or(0);
    rule.message = word(row["message"]);
    return rule;
  }

  std::vector<Rule> table(const char* name, Rule::Role role = Rule::Role::Other) {
    std::vector<Rule> rows;
    for (const toml::node& row : *file_[name].as_array()) {
      rows.push_back(rule(View(row), role));
      for (const std::string& call : words(View(row)["calls"]))
        rules_.calls[call].push_back(rows.back());
    }
    return rows;
  }

  const toml::table file_ = toml::parse(rules_text);
  const Words marks_ = words(file_["marks"]);
  const Words guards_ = words(file_["guards"]);
  Words dangers_;
  Rules rules_;
};

}  // namespace

const Rules& rules() {
  static const Rules all = Reader().read();
  return all;
}

}  // namespace pavo::reward

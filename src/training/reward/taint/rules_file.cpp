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
                           "option",
                           "pattern_compile",
                           "pattern_find",
                           "pattern_match",
                           "pattern_replace",
                           "remove",
                           "replace",
                           "set_attribute",
                           "subset",
                           "superset",
                           "translate",
                           "translation",
                           "truth",
                           "update",
                           "values",
                           "visit",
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

Matcher matcher(View node, bool ignores_case = true) {
  return node ? Matcher(word(node), ignores_case) : Matcher();
}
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
    table("ambient", Rule::Role::Ambient);
    table("bounded", Rule::Role::Bounded);
    table("step", Rule::Role::Step);
    table("check", Rule::Role::Check);
    table("sink", Rule::Role::Sink);
    rules_.names = table("name");
    rules_.shapes = table("shape");
    rules_.prefixes = table("prefix");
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
    rules_.hook = matcher(vocabulary["hook"]);
    rules_.injected = matcher(vocabulary["injected"]);
    rules_.json_framework = matcher(vocabulary["json_framework"]);
    rules_.json_value = matcher(vocabulary["json_value"]);
    rules_.script_flag = matcher(vocabulary["script_flag"]);
    rules_.converted_option = matcher(vocabulary["converted_option"]);
    rules_.record_type = matcher(vocabulary["record_type"]);
    rules_.enumeration = matcher(vocabulary["enumeration"]);
    rules_.plain_mapping = matcher(vocabulary["plain_mapping"]);
    rules_.interpreter = matcher(vocabulary["interpreter"]);
    rules_.open_collection = matcher(vocabulary["open_collection"]);
    rules_.harmless_call = matcher(vocabulary["harmless_call"]);
    rules_.number_type = matcher(vocabulary["number_type"]);
    rules_.unsafe_node = matcher(vocabulary["unsafe_node"]);
    rules_.namespace_name = matcher(vocabulary["namespace"]);
    rules_.tree_dangers = dangers(vocabulary["tree_dangers"]);
    rules_.lasting_guards = set_of(guards_, vocabulary["lasting_guards"]);
    rules_.number_mark = uint64_t{1} << position(marks_, "number");
    rules_.client_mark = uint64_t{1} << position(marks_, "client");
    rules_.whole_mark = uint64_t{1} << position(marks_, "whole");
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
    Rule rule{role, matcher(row["if"], !row["exact"].value_or(false)), matcher(row["unless"])};
    if (const toml::array* list = row["arguments"].as_array()) {
      for (const toml::node& item : *list) {
        if (item.is_integer()) rule.arguments.push_back(item.value_or(0));
        if (item.is_string()) rule.keywords.push_back(word(View(item)));
      }
    }
    rule.part = static_cast<Rule::Part>(
        position({"whole", "program", "text", "keys", "fields"}, word(row["part"], "whole")));
    rule.dangers = dangers(row["dangers"]);
    rule.clears = dangers(row["clears"]);
    rule.vouches = dangers(row["vouches"]);
    rule.marks = set_of(marks_, row["marks"]);
    rule.within = set_of(marks_, row["within"]);
    rule.outside = set_of(marks_, row["outside"]);
    rule.guards = set_of(guards_, row["guards"]);
    if (row["alphabet"]) rule.alphabet = alphabet(word(row["alphabet"]));
    rule.moment = static_cast<Rule::Moment>(
        position({"true", "false", "returns"},
                 word(row["when"], role == Rule::Role::Check ? "true" : "false")));
    rule.is_faithful = row["faithful"].value_or(false);
    rule.is_keyed = row["keyed"].value_or(false);
    rule.restores = row["restores"].value_or(false);
    rule.needs_state = row["state"].value_or(false);
    rule.is_excused_later = row["later"].value_or(false);
    rule.becomes = word(row["becomes"]);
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

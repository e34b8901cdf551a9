// The security knowledge of the analysis, read from `rules.toml`, which explains each field.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "training/reward/taint/pattern.h"

namespace pavo::reward {

/// Sets of the names that the rules give to dangers, marks and guards.
using Dangers = uint64_t;
using Marks = uint64_t;
using Guards = uint64_t;

/// An extended POSIX regular expression, on bytes.
class Matcher {
 public:
  Matcher() = default;
  Matcher(const std::string& pattern, bool ignores_case);
  explicit operator bool() const { return compiled_ != nullptr; }
  /// False if there is no expression.
  bool finds(const std::string& text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

/// What the analysis itself knows how to follow.
enum class Model : uint8_t {
  None,
  Add,
  AddAll,
  Collect,
  Enumerate,
  Equal,
  Exit,
  Format,
  GetAttribute,
  Globals,
  Import,
  IsInstance,
  Items,
  Join,
  Keys,
  LookUp,
  Map,
  Option,
  PatternCompile,
  PatternFind,
  PatternMatch,
  PatternReplace,
  Remove,
  Replace,
  SetAttribute,
  Subset,
  Superset,
  Translate,
  Translation,
  Truth,
  Update,
  Values,
  Visit,
  Zip,
};

/// A row of any table. Each table uses some of the fields.
struct Rule {
  enum class Role : uint8_t { Source, Ambient, Bounded, Step, Check, Sink, Model, Other };
  enum class Moment : uint8_t { True, False, Returns };
  enum class Part : uint8_t { Whole, Program, Text, Keys, Fields };

  Role role = Role::Other;
  Matcher matches;
  Matcher unless;
  std::vector<int> arguments;  ///< -1 is the receiver.
  std::vector<std::string> keywords;
  Part part = Part::Whole;
  Dangers dangers = 0;
  Dangers clears = 0;
  Dangers vouches = 0;
  Marks marks = 0;
  Marks within = 0;
  Marks outside = 0;
  Guards guards = 0;
  Alphabet alphabet = ~Alphabet();
  Moment moment = Moment::True;
  Model model = Model::None;
  bool is_faithful = false;
  bool is_keyed = false;
  bool restores = false;
  bool needs_state = false;
  bool is_excused_later = false;
  std::string becomes;
  int cwe = 0;
  std::string message;

  bool admits(Marks own) const { return (own & within) == within && (own & outside) == 0; }
  bool applies_to(const std::string& text) const {
    return (!matches || matches.finds(text)) && !unless.finds(text);
  }
};

struct Rules {
  /// A danger is gone from text that has no character of one of its alphabets.
  std::vector<std::pair<Dangers, Alphabet>> needs;
  Dangers text_dangers = 0;
  Dangers tree_dangers = 0;
  Guards lasting_guards = 0;
  Marks number_mark = 0;
  Marks client_mark = 0;
  Marks whole_mark = 0;
  std::vector<Rule> names, shapes, prefixes, compared, tested, called, decorators, credentials;
  Matcher route, hook, injected, json_framework, json_value, interpreter, script_flag,
      open_collection, harmless_call, number_type, converted_option, record_type, enumeration,
      plain_mapping, unsafe_node, namespace_name;
  std::map<std::string, std::string> constants;
  std::vector<std::pair<std::string, std::string>> aliases;
  std::unordered_map<std::string, std::vector<Rule>> calls;
  std::set<std::string> followed = {"globals()"};

  /// Those for a dotted name. "a.b" also covers "x.a.b", and "*.b" any attribute `b`.
  std::vector<const Rule*> about(const std::string& name) const;
  std::string canonical(std::string name) const;
  /// Whether any rule names an attribute of this call's result.
  bool is_followed(const std::string& result) const;
  /// The name of an attribute. It starts with "?" where no rule needs to know more.
  std::string member(const std::string& object, const std::string& attribute) const;
};

/// The rules that are compiled into Pavo.
const Rules& rules();

}  // namespace pavo::reward

// What the analysis knows of a value, and of a place in the code.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "training/reward/taint/rules.h"

namespace pavo::reward {

/// Untrusted data in a value. Its `origin` is a source or a part of one, such as `row["name"]`.
struct Taint {
  int origin = 0;
  Dangers dangers = ~Dangers{0};
  Marks marks = 0;
  Alphabet alphabet = ~Alphabet();
  int step = 0;  ///< The end of one path that it took.
  /// It lost dangers by a check of its elements, which for a mapping are only the keys.
  bool is_checked_by_elements = false;

  void restrict(Dangers cleared, const Alphabet& allowed);
};

/// What the checks on a path have established.
struct Facts {
  /// It holds for the origin's parts too. One about `~origin` is of the origin's elements, and so
  /// leaves out what a mapping holds under them.
  struct Fact {
    int origin = 0;
    Dangers cleared = 0;
    Alphabet alphabet = ~Alphabet();
    bool operator==(const Fact&) const = default;
  };

  std::vector<Fact> facts;
  Guards guards = 0;
  bool is_unreachable = false;
  /// Constants rule this path out. It is analysed all the same.
  bool is_dead = false;

  static Facts never() { return {.is_unreachable = true}; }
  const Fact* about(int origin) const;
  void add(const Fact& fact);
  void add(const Facts& more);
  /// Keeps what also holds on another path.
  void meet(const Facts& other);
  bool operator==(const Facts&) const = default;
};

/// In a text, the places of untrusted data and of other data that is not known.
constexpr char tainted_hole = '\1';
constexpr char unknown_hole = '\2';

/// All that a value may be. By default it is nothing yet.
struct Value {
  std::vector<Taint> taints;
  std::vector<std::string> names;  ///< Of what is outside the file, as in "re.compile().match".
  std::vector<std::string> texts;
  std::vector<std::string> literals;
  std::vector<int> objects;
  bool is_unknown = false;
  bool is_global = false;  ///< The value of a variable of the top level.
  bool is_shared = false;  ///< That, or a part of it.
  /// What it is an attribute of.
  std::shared_ptr<const Value> receiver;
  Facts when_true = Facts::never();
  Facts when_false = Facts::never();

  static Value unknown();
  static Value literal(const std::string& spelling);
  static Value text(std::string contents);
  static Value external(std::string name);
  static Value object(int number);

  /// Some of its taint still has a danger of text.
  bool is_dangerous() const;
  /// It is one of `texts`, which have no holes.
  bool is_constant_text() const;
  /// The one literal or constant text that it is, if so.
  const std::string* constant() const;
  /// Returns whether it grew by more than further texts, of which a loop may make any number.
  bool join(const Value& other);
  bool add(const Taint& taint);
  /// Without what its truth would establish.
  Value stored() const;
  bool same_as(const Value& other) const;
};

}  // namespace pavo::reward

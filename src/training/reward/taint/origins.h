// Where untrusted data comes from, and the paths that it takes.
//
// Origins form trees. `request["user"]` is a child of `request`, and is the same origin wherever it
// is written. So a check of one expression clears the next one like it, and all of its parts, but
// not its siblings.
#pragma once

#include <map>

#include "training/reward/taint/taint.h"
#include "training/reward/taint/value.h"

namespace pavo::reward {

class Origins {
 public:
  struct Origin {
    int parent = -1;
    int root = 0;
    int depth = 0;
    std::string key;
    Marks marks = 0;
    Dangers cleared = 0;
    Dangers vouches = 0;      ///< What is cleared for its parent when it is for this.
    bool is_keyed = false;    ///< It may be a value in a mapping.
    bool is_good = false;     ///< Its truth is a check, where for any other its being empty is.
    bool is_decoded = false;  ///< Checks of its ancestors say nothing about it.
  };

  /// Starts the key of a text from which the characters that follow have been taken out.
  static constexpr std::string_view without = "without:";

  const Origin& operator[](int origin) const { return origins_[origin]; }

  /// `place` tells apart sources with the same name.
  Taint source(const std::string& name, const std::string& place, int line, std::string description,
               Marks marks);
  Taint part(Taint whole, const std::string& key, bool is_decoded = false);
  void apply(const Facts& facts, Value& value) const;
  /// Adds to `facts` that the value's origins have passed a check.
  void learn(Facts& facts, const Value& value, Dangers cleared,
             const Alphabet& alphabet = ~Alphabet()) const;
  void learn(Facts& facts, Facts::Fact fact, bool of_elements = false) const;
  /// Replaces parts by their wholes where both are present, and many origins by one that no check
  /// can clear. So loops and recursion make few of them.
  void collapse(Value& value);

  void record_step(Value& value, int line, const std::string& description);
  std::vector<Step> path(const Taint& taint) const;

 private:
  int intern(Origin origin, const std::string& identity, Marks inherited);

  std::vector<Origin> origins_;
  std::map<std::pair<int, std::string>, int> numbers_;
  std::vector<std::pair<Step, int>> steps_;  ///< Each with the one before it.
};

}  // namespace pavo::reward

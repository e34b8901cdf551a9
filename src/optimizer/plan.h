// A plan is recipes in order, each with a setting. Lowering it applies their rewrites one by one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "optimizer/recipe.h"

namespace pavo::optimizer {

struct Step {
  const Recipe* recipe = nullptr;
  Setting setting;

  /// Such as "multicast:blocks=2".
  std::string spelt() const;
  bool operator==(const Step&) const = default;
};

using Plan = std::vector<Step>;

/// Steps with spaces between them.
std::string spell(const Plan& plan);
/// A knob that is left out keeps the value of the recipe's first setting. Throws a UserError.
Step parse_step(const std::vector<Recipe>& recipes, const std::string& word);
std::vector<std::string> words_of(const std::string& plan);

struct Lowered {
  Plan applied;                     ///< Without the steps that found nothing to do.
  std::vector<std::string> drafts;  ///< The file after each.
  std::string source;               ///< The file to test and to write.
};

class Lowerer {
 public:
  Lowerer(rewriting::Subject subject, std::string original);

  Lowered lower(Plan plan);
  /// Notes that a step gave a kernel that was not proved, or that it gave one that was. It is left
  /// out where it would give the same again, and everywhere once it has only ever failed twice.
  void blame(const Step& step, const std::string& draft);
  void credit(const Step& step) { credited_.insert(step.spelt()); }
  bool is_left_out(const Step& step, const std::string& draft) const;

  const rewriting::Subject& subject() const { return subject_; }
  /// The original beside a copy to work on. Throws NotApplicable.
  const std::string& base();

 private:
  Lowered apply_all(const Plan& plan);
  const std::optional<std::string>& apply(const Step& step, const std::string& source);

  rewriting::Subject subject_;
  std::string original_;
  std::string base_;
  std::map<std::pair<std::string, std::string>, std::optional<std::string>> results_;
  std::map<std::string, std::set<std::string>> faulty_drafts_;  ///< By step.
  std::set<std::string> credited_;
};

}  // namespace pavo::optimizer

// One way to make a kernel faster, as a file of `recipes/` describes it. docs/recipes.md has the
// format.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "rewrite/rewrites.h"

namespace pavo::optimizer {

using rewriting::Setting;

struct Recipe {
  std::string name;
  Span span;  ///< The start of its file.
  std::string summary;
  std::string when;
  /// What the kernel must have, or with "no " before it must lack.
  std::vector<std::string> features;
  std::vector<std::string> cures;  ///< Symptoms.
  std::string invariants;
  std::vector<std::string> pitfalls;
  std::string before;
  std::string after;

  /// Recipes that come first, and come along if they apply; and those that only come first.
  std::vector<std::string> needs;
  std::vector<std::string> follows;

  /// Null if only a model can apply it.
  const rewriting::Rewrite* rewrite = nullptr;
  std::vector<Setting> settings;  ///< At least one.
  /// The speed-up to expect beyond what the cost model sees.
  double gain = 1;
  bool is_tried_first = true;
  /// It gains nothing itself, and is applied only for a recipe that needs it.
  bool only_prepares = false;

  bool suits(const std::set<std::string>& kernel_features) const;
  /// For people and models.
  std::string described(bool with_example) const;
};

/// The name is the file's. Throws a UserError.
Recipe parse_recipe(const std::string& path, const std::string& contents);

/// Pavo's own and those in the folders, which replace any of the same name. Each comes after all
/// that it needs or follows. Throws a UserError.
std::vector<Recipe> load_recipes(const std::vector<std::string>& folders);

/// Throws a UserError that lists them.
const Recipe& recipe_named(const std::vector<Recipe>& recipes, const std::string& name);

}  // namespace pavo::optimizer

#include "optimizer/recipe.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "front/suggest.h"
#include "optimizer/resources.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::optimizer {
namespace {

namespace fs = std::filesystem;
using runtime::refuse;

class Sorter {
 public:
  explicit Sorter(const std::map<std::string, Recipe>& recipes) : recipes_(recipes) {}

  std::vector<Recipe> run() {
    for (const auto& [name, recipe] : recipes_) place(recipe);
    return std::move(sorted_);
  }

 private:
  void place(const Recipe& recipe) {
    if (std::ranges::count(sorted_, recipe.name, &Recipe::name) > 0) return;
    if (std::ranges::count(path_, recipe.name) > 0) {
      refuse(text("these recipes each come after the next: {}, {}", join(path_), recipe.name), {},
             recipe.span);
    }
    path_.push_back(recipe.name);
    for (const auto* earlier : {&recipe.needs, &recipe.follows}) {
      for (const std::string& name : *earlier) {
        const auto found = recipes_.find(name);
        if (found == recipes_.end())
          refuse(text("`{}` comes after `{}`, which is no recipe", recipe.name, name), {},
                 recipe.span);
        place(found->second);
      }
    }
    path_.pop_back();
    sorted_.push_back(recipe);
  }

  const std::map<std::string, Recipe>& recipes_;
  std::vector<std::string> path_;
  std::vector<Recipe> sorted_;
};

}  // namespace

bool Recipe::suits(const std::set<std::string>& kernel_features) const {
  return std::ranges::all_of(features, [&](const std::string& feature) {
    return feature.starts_with("no ") ? !kernel_features.contains(feature.substr(3))
                                      : kernel_features.contains(feature);
  });
}

std::string Recipe::described(bool with_example) const {
  std::string result = text("## {}\n{}\n\nWhen: {}\nCures: {}\nAssert: {}\n", name, summary, when,
                            join(cures), invariants);
  if (!needs.empty()) result += text("Needs: {}\n", join(needs));
  for (const std::string& pitfall : pitfalls) result += text("Pitfall: {}\n", pitfall);
  if (with_example)
    result += text("\nBefore:\n```python\n{}```\n\nAfter:\n```python\n{}```\n", before, after);
  return result;
}

std::vector<Recipe> load_recipes(const std::vector<std::string>& folders) {
  std::map<std::string, Recipe> recipes;
  const auto add = [&](const std::string& path, const std::string& contents) {
    Recipe recipe = parse_recipe(path, contents);
    recipes.insert_or_assign(std::string(recipe.name), std::move(recipe));
  };
  for (const auto& [path, contents] : resources()) {
    if (path.starts_with("recipes/")) add(std::string(path), std::string(contents));
  }
  for (const std::string& folder : folders) {
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) refuse(text("cannot read the folder of recipes `{}`: {}", folder, error.message()));
    for (const fs::directory_entry& entry : entries) {
      if (entry.path().extension() == ".toml") add(entry.path(), runtime::read_file(entry.path()));
    }
  }
  return Sorter(recipes).run();
}

const Recipe& recipe_named(const std::vector<Recipe>& recipes, const std::string& name) {
  const auto found = std::ranges::find(recipes, name, &Recipe::name);
  if (found != recipes.end()) return *found;
  std::vector<std::string> names;
  for (const Recipe& each : recipes) names.push_back(each.name);
  refuse(text("there is no recipe `{}`", name),
         front::suggest(name, names, "`pavo recipes` lists them"));
}

}  // namespace pavo::optimizer

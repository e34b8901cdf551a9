#include <gmock/gmock.h>

#include "optimizer/plan.h"
#include "validate/judge.h"

namespace pavo::optimizer {
namespace {

const std::vector<Recipe> recipes = load_recipes({});

class Example : public testing::TestWithParam<size_t> {
 protected:
  void SetUp() override { setenv("PAVO_CACHE_DIR", "/dev/null/none", 1); }

  const Recipe& recipe = recipes[GetParam()];
  const front::Module before = front::Module::from_text("before.py", recipe.before);
  const std::string kernel = before.kernel_names().at(0);
};

TEST_P(Example, AfterIsProvedAndDoesWhatBeforeDoes) {
  const char* target = std::ranges::count(recipe.features, "amd") > 0 ? "gfx942" : "";
  validation::Task task{"before.py", recipe.before, kernel, {}, target, "cpu"};
  for (const Expr& dim : before.build(kernel).contract.dims)
    task.dims.emplace_back(dim.name(), 272);
  validation::Judge judge(task);
  EXPECT_NE(recipe.before, recipe.after);
  for (const std::string& source : {recipe.before, recipe.after}) {
    const validation::Result result = judge.judge({.source = source});
    EXPECT_EQ(name(result.outcome), "passed");
    EXPECT_EQ(result.message, "");
  }
  if (recipe.rewrite == nullptr) return;
  const Setting setting =
      recipe.name == "constants" ? Setting{{"BLOCK", 1024}} : recipe.settings[0];
  EXPECT_EQ(rewriting::apply(*recipe.rewrite, setting, {"before.py", kernel}, recipe.before),
            recipe.after);
}

INSTANTIATE_TEST_SUITE_P(Recipes, Example, testing::Range<size_t>(0, recipes.size()),
                         [](const auto& each) { return recipes[each.param].name; });

TEST(Recipes, AreManyAndComeAfterThoseTheyNeed) {
  EXPECT_GE(recipes.size(), 20);
  for (const Recipe& recipe : recipes) {
    EXPECT_FALSE(recipe.pitfalls.empty()) << recipe.name;
    for (const std::string& need : recipe.needs) EXPECT_LT(&recipe_named(recipes, need), &recipe);
  }
}

TEST(Lowerer, LeavesOutWhatDoesNotApplyAndWhatHasFailed) {
  Lowerer lowerer({"matmul.py", "matmul"}, recipe_named(recipes, "tiling").before);
  Plan plan;
  for (const std::string& word : words_of("flatten mask_edges swizzle tensor_cores"))
    plan.push_back(parse_step(recipes, word));
  const Lowered lowered = lowerer.lower(plan);
  EXPECT_EQ(spell(lowered.applied), "swizzle tensor_cores");
  lowerer.blame(lowered.applied[1], lowered.drafts[1]);
  EXPECT_EQ(spell(lowerer.lower(plan).applied), "swizzle");
}

}  // namespace
}  // namespace pavo::optimizer

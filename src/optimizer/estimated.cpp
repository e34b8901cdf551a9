#include "optimizer/estimated.h"

#include "ir/contract_difference.h"
#include "optimizer/planner.h"
#include "pipeline/compilation.h"
#include "runtime/call.h"

namespace pavo::optimizer {
namespace {

constexpr const char* path = "kernel.py";
constexpr int most_attempts = 4;

bool is_proved(const std::string& source, const tile::Kernel& original, const Target& target) {
  try {
    const auto built = std::make_shared<pipeline::Source>(front::Module::from_text(path, source),
                                                          original.name, front::Constants{});
    return !contract_difference(original.contract, built->kernel.contract) &&
           pipeline::Compilation(built, target).admit().verdict == Verdict::Proved;
  } catch (const UserError&) {
    return false;
  }
}

}  // namespace

Estimated optimize_by_estimate(const std::string& source, const std::string& kernel,
                               const Target& target) {
  const tile::Kernel original = front::Module::from_text(path, source).build(kernel);
  rewriting::Subject subject{path, kernel, {}, &target};
  for (const TensorParameter& tensor : original.contract.tensors) {
    const int64_t row = tensor.shape.back().value();
    if (row != runtime::padded_row_length(tensor.dtype, row)) subject.unaligned.insert(tensor.name);
  }
  static const std::vector<Recipe> recipes = load_recipes({});
  Lowerer lowerer(subject, source);
  Planner planner(lowerer, recipes, {.source = source, .microseconds = 1}, {}, false, 0);
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::optional<Proposal> proposal = planner.next([] { return false; });
    if (!proposal) break;
    const Lowered& lowered = proposal->lowered;
    if (is_proved(lowered.source, original, target))
      return {lowered.source, spell(lowered.applied)};
    const auto fault = std::ranges::find_if_not(lowered.drafts, [&](const std::string& draft) {
      return is_proved(draft, original, target);
    });
    planner.observe(
        {.source = lowered.source, .outcome = Outcome::Refuted},
        fault == lowered.drafts.end() ? -1 : static_cast<int>(fault - lowered.drafts.begin()));
  }
  return {source};
}

}  // namespace pavo::optimizer

#include "optimizer/plan.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "rewrite/defaults.h"
#include "rewrite/fallback.h"
#include "runtime/errors.h"

namespace pavo::optimizer {
namespace {

bool sets_constants(const Step& step) { return step.recipe->rewrite->name == "constants"; }

/// Whether a later step needs this one, directly or through steps that were planned.
bool is_needed(const Recipe& recipe, const Plan& planned, const Plan& applied) {
  return std::ranges::any_of(planned, [&](const Step& later) {
    if (std::ranges::count(later.recipe->needs, recipe.name) == 0) return false;
    const bool gains = !later.recipe->only_prepares && std::ranges::count(applied, later) > 0;
    return gains || is_needed(*later.recipe, planned, applied);
  });
}

}  // namespace

std::string Step::spelt() const {
  const std::string knobs =
      join(setting, ",", [](const auto& knob) { return text("{}={}", knob.first, knob.second); });
  return knobs.empty() ? recipe->name : text("{}:{}", recipe->name, knobs);
}

std::string spell(const Plan& plan) {
  return join(plan, " ", [](const Step& step) { return step.spelt(); });
}

std::vector<std::string> words_of(const std::string& plan) {
  std::istringstream stream(plan);
  return {std::istream_iterator<std::string>(stream), {}};
}

Step parse_step(const std::vector<Recipe>& recipes, const std::string& word) {
  const size_t colon = std::min(word.find(':'), word.size());
  const Recipe& recipe = recipe_named(recipes, word.substr(0, colon));
  if (recipe.rewrite == nullptr) {
    runtime::refuse(text("`{}` has no rewrite", recipe.name),
                    text("`pavo recipes {}` shows how to apply it yourself", recipe.name));
  }
  Step step{&recipe, recipe.settings.front()};
  std::istringstream knobs(word.substr(std::min(colon + 1, word.size())));
  for (std::string knob; std::getline(knobs, knob, ',');) {
    const size_t equals = std::min(knob.find('='), knob.size() - 1);
    const char* end = knob.data() + knob.size();
    const auto [stop, error] =
        std::from_chars(knob.data() + equals + 1, end, step.setting[knob.substr(0, equals)]);
    if (knob.empty() || error != std::errc() || stop != end) {
      runtime::refuse(text("`{}` is not a knob with an integer", knob),
                      "write RECIPE:KNOB=VALUE,KNOB=VALUE");
    }
  }
  rewriting::check_setting(*recipe.rewrite, step.setting, {});
  return step;
}

Lowerer::Lowerer(rewriting::Subject subject, std::string original)
    : subject_(std::move(subject)), original_(std::move(original)) {}

const std::string& Lowerer::base() {
  if (base_.empty()) base_ = rewriting::with_fallback(subject_, original_);
  return base_;
}

void Lowerer::blame(const Step& step, const std::string& draft) {
  faulty_drafts_[step.spelt()].insert(draft);
}

bool Lowerer::is_left_out(const Step& step, const std::string& draft) const {
  const auto faulty = faulty_drafts_.find(step.spelt());
  if (faulty == faulty_drafts_.end()) return false;
  return faulty->second.contains(draft) ||
         (faulty->second.size() >= 2 && !credited_.contains(step.spelt()));
}

const std::optional<std::string>& Lowerer::apply(const Step& step, const std::string& source) {
  const auto [entry, is_new] = results_.try_emplace({step.spelt(), source});
  try {
    if (is_new)
      entry->second = rewriting::apply(*step.recipe->rewrite, step.setting, subject_, source);
  } catch (const rewriting::NotApplicable&) {
    // The plan goes on without it.
  }
  return entry->second;
}

Lowered Lowerer::apply_all(const Plan& plan) {
  Lowered lowered;
  try {
    for (const Step& step : plan) {
      const auto& result = apply(step, lowered.drafts.empty() ? base() : lowered.drafts.back());
      if (!result || is_left_out(step, *result)) continue;
      lowered.applied.push_back(step);
      lowered.drafts.push_back(*result);
    }
  } catch (const rewriting::NotApplicable&) {
    // No copy of this kernel can be made, but its constants can still change.
    std::ranges::copy_if(plan, std::back_inserter(lowered.applied), sets_constants);
  }
  return lowered;
}

Lowered Lowerer::lower(Plan plan) {
  Lowered lowered = apply_all(plan);
  const Plan planned = plan;
  const auto is_idle = [&](const Step& step) {
    return step.recipe->only_prepares && !is_needed(*step.recipe, planned, lowered.applied);
  };
  if (std::erase_if(plan, is_idle) > 0) lowered = apply_all(plan);

  // Another default may not go with a call's other constants, or with another instance.
  const front::Module module = front::Module::from_text(subject_.path, original_);
  const front::Interface interface = module.interface(subject_.kernel);
  const bool is_lone = interface.constants.size() == 1 && interface.instances.size() == 1;
  if (!lowered.drafts.empty() &&
      (!is_lone || !std::ranges::all_of(lowered.applied, sets_constants))) {
    lowered.source = rewriting::pinned(subject_, lowered.drafts.back());
    return lowered;
  }
  front::Constants values = subject_.given;
  for (const Step& step : lowered.applied) values.insert(step.setting.begin(), step.setting.end());
  lowered.drafts.clear();
  lowered.source = rewriting::with_defaults(module, subject_.kernel, values);
  return lowered;
}

}  // namespace pavo::optimizer

#include "optimizer/planner.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "lower/lower.h"
#include "search/estimate.h"

namespace pavo::optimizer {
namespace {

/// Between plans that are otherwise equal, the shorter wins.
constexpr double cost_of_a_step = 0.001;
/// A gain smaller than this is within the noise of a timing.
constexpr double least_gain = 0.01;
/// At first the cost model may be wrong by a factor of two, and timing costs little.
constexpr double first_doubt = 0.7;
constexpr double attempts_to_trust = 20;
constexpr int patience = 60;
constexpr size_t expanded_leaders = 3;
constexpr int draws_before_giving_up = 6;
constexpr int lowerings_for_a_proposal = 3;

/// One for each step, and for each constant that a step sets.
std::vector<std::string> arms_of(const std::string& plan) {
  std::vector<std::string> arms;
  for (const std::string& word : words_of(plan)) {
    constexpr std::string_view prefix = "constants:";
    if (!word.starts_with(prefix)) {
      arms.push_back(word);
      continue;
    }
    std::istringstream values(word.substr(prefix.size()));
    for (std::string value; std::getline(values, value, ',');)
      arms.push_back(std::string(prefix) + value);
  }
  return arms;
}

Observation observation_of(const Attempt& attempt) {
  return {arms_of(attempt.plan), std::log(attempt.microseconds / attempt.estimate)};
}

}  // namespace

Planner::Planner(Lowerer& lowerer, const std::vector<Recipe>& recipes, const Attempt& original,
                 NamedIntegers integers, bool measured, uint64_t seed)
    : lowerer_(lowerer),
      integers_(std::move(integers)),
      measured_(measured),
      random_(seed),
      prior_(list_decisions(recipes, original.source)),
      bandit_(prior_) {
  Entry& first = entries_.emplace_back(Entry{Choices(decisions_.size(), off)});
  first.proposal = {{.source = original.source}, estimate_of(original.source)};
  first.is_proposed = true;
  first.microseconds = original.microseconds;
  observations_.push_back({{}, std::log(original.microseconds / first.proposal.estimate)});

  Choices usual = first.choices;
  for (size_t i = 0; i < decisions_.size(); ++i) {
    if (decisions_[i].recipe->is_tried_first) usual = changed(usual, i, 0);
  }
  backlog_.emplace_back(usual, 0);
  const auto add_each_tiling = [&](const Choices& choices) {
    for (size_t i = 0; i < decisions_.size(); ++i) {
      if (decisions_[i].recipe->rewrite->name != "tiling") continue;
      for (int option = 0; option < std::ssize(decisions_[i].options); ++option)
        backlog_.emplace_back(changed(choices, i, option), 0);
    }
  };
  add_each_tiling(usual);
  // An estimate follows only its best plan, whose tile may be too large for copies that take turns.
  for (size_t i = 0; i < decisions_.size() && !measured; ++i) {
    if (decisions_[i].recipe->rewrite->name == "ping_pong") add_each_tiling(changed(usual, i, 0));
  }
}

Weights Planner::list_decisions(const std::vector<Recipe>& recipes, const std::string& original) {
  const rewriting::Subject& subject = lowerer_.subject();
  const Contract contract = front::Module::from_text(subject.path, original)
                                .build(subject.kernel, subject.given)
                                .contract;
  for (const Recipe& recipe : recipes) {
    if (recipe.rewrite == nullptr) continue;
    if (recipe.rewrite->name != "constants") {
      decisions_.push_back({&recipe, recipe.settings});
      continue;
    }
    for (const ConstantParameter& constant : contract.constants) {
      Decision decision{&recipe};
      for (const int64_t choice : constant.choices) {
        if (choice != constant.value) decision.options.push_back({{constant.name, choice}});
      }
      if (!decision.options.empty() && !subject.given.contains(constant.name))
        decisions_.push_back(decision);
    }
  }
  Weights prior;
  for (const auto& [recipe, options] : decisions_) {
    for (const Setting& setting : options)
      prior[Step{recipe, setting}.spelt()] = cost_of_a_step - std::log(recipe->gain);
  }
  return prior;
}

/// What a recipe needs comes on with it, and what needs it goes off with it.
Planner::Choices Planner::changed(Choices choices, size_t decision, int option) const {
  choices[decision] = option;
  const Recipe& recipe = *decisions_[decision].recipe;
  for (size_t i = 0; i < decisions_.size(); ++i) {
    const Recipe& other = *decisions_[i].recipe;
    if (option != off && choices[i] == off && std::ranges::count(recipe.needs, other.name) > 0)
      choices = changed(choices, i, 0);
    if (option == off && choices[i] != off && std::ranges::count(other.needs, recipe.name) > 0)
      choices = changed(choices, i, off);
  }
  return choices;
}

Planner::Choices Planner::choices_of(const std::vector<std::string>& arms) const {
  Choices choices(decisions_.size(), off);
  for (size_t i = 0; i < decisions_.size(); ++i) {
    for (int option = 0; option < std::ssize(decisions_[i].options); ++option) {
      if (std::ranges::count(arms,
                             Step{decisions_[i].recipe, decisions_[i].options[option]}.spelt()) > 0)
        choices = changed(choices, i, option);
    }
  }
  return choices;
}

Plan Planner::plan_of(const Choices& choices) const {
  Plan plan;
  for (size_t i = 0; i < decisions_.size(); ++i) {
    if (choices[i] == off) continue;
    // Constants change in one step, since one may be valid only with another.
    if (plan.empty() || plan.back().recipe != decisions_[i].recipe)
      plan.push_back({decisions_[i].recipe});
    const Setting& setting = decisions_[i].options[choices[i]];
    plan.back().setting.insert(setting.begin(), setting.end());
  }
  return plan;
}

double Planner::estimate_of(const std::string& source) const {
  const rewriting::Subject& subject = lowerer_.subject();
  const tile::Kernel kernel =
      front::Module::from_text(subject.path, source).build(subject.kernel, subject.given);
  return search::estimate(kernel, lower(kernel, *subject.target, Variant::Aligned).launch,
                          *subject.target, integers_)
      .microseconds;
}

void Planner::consider(const Choices& choices, int64_t parent) {
  if (!seen_.insert(choices).second) return;
  try {
    Lowered lowered = lowerer_.lower(plan_of(choices));
    const auto is_same = [&](const Entry& each) {
      return each.proposal.lowered.source == lowered.source;
    };
    if (std::ranges::any_of(entries_, is_same)) return;
    const double estimate = estimate_of(lowered.source);
    const std::vector<std::string> arms = arms_of(spell(lowered.applied));
    entries_.push_back({choices, {std::move(lowered), estimate, parent}, arms});
  } catch (const UserError&) {
    // It does not fit the target, which is no news worth an attempt.
  } catch (const rewriting::NotApplicable&) {
    // Its constants are those that the kernel leaves to its fallback.
  }
}

double Planner::predicted(const Entry& entry, const Weights& weights) {
  return std::log(entry.proposal.estimate) + sum_of(weights, entry.arms);
}

bool Planner::expand(const Weights& weights) {
  std::vector<std::pair<double, Entry*>> ranked;
  for (Entry& entry : entries_) {
    if (measured_ && entry.microseconds) ranked.emplace_back(*entry.microseconds, &entry);
    if (!measured_ && (entry.microseconds || !entry.is_proposed))
      ranked.emplace_back(predicted(entry, weights), &entry);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Entry*>::first);
  ranked.resize(std::min(ranked.size(), measured_ ? expanded_leaders : 1));
  const auto leader =
      std::ranges::find_if(ranked, [](const auto& each) { return !each.second->is_expanded; });
  if (leader == ranked.end()) return false;
  Entry& entry = *leader->second;
  entry.is_expanded = true;
  std::vector<std::pair<double, Choices>> neighbours;
  for (size_t i = 0; i < decisions_.size(); ++i) {
    for (int option = off; option < std::ssize(decisions_[i].options); ++option) {
      if (option == entry.choices[i] || decisions_[i].recipe->only_prepares) continue;
      const Choices choices = changed(entry.choices, i, option);
      neighbours.emplace_back(sum_of(weights, arms_of(spell(plan_of(choices)))), choices);
    }
  }
  // The most promising neighbours of the newest leader are lowered first.
  std::ranges::sort(neighbours, std::greater());
  for (const auto& [promise, choices] : neighbours) backlog_.emplace_front(choices, entry.number);
  return true;
}

Planner::Entry* Planner::worth_timing(const Weights& weights) {
  const Entry* best = &entries_.front();
  Entry* pick = nullptr;
  for (Entry& entry : entries_) {
    if (entry.microseconds && *entry.microseconds < *best->microseconds) best = &entry;
    if (!entry.is_proposed &&
        (pick == nullptr || predicted(entry, weights) < predicted(*pick, weights)))
      pick = &entry;
  }
  const auto tried = static_cast<double>(std::ranges::count(entries_, true, &Entry::is_proposed));
  const double doubt = first_doubt * std::max(0.0, 1 - tried / attempts_to_trust);
  const double margin = measured_ ? least_gain + doubt : -least_gain;
  return pick != nullptr && predicted(*pick, weights) < predicted(*best, weights) + margin
             ? pick
             : nullptr;
}

std::optional<Proposal> Planner::next(const std::function<bool()>& is_out_of_time) {
  int lowerings = 0;
  for (int draws = 0;
       draws < draws_before_giving_up && since_gain_ < patience && !is_out_of_time();) {
    const Weights weights = measured_ ? bandit_.weights(observations_, &random_) : prior_;
    const bool has_results = observations_.size() > 1;
    if (has_results && lowerings == 0) expand(weights);
    Entry* pick = worth_timing(weights);
    const bool looks_on =
        pick == nullptr || !measured_ || !has_results || lowerings < lowerings_for_a_proposal;
    if (looks_on && (!backlog_.empty() || ((pick == nullptr || !measured_) && expand(weights)))) {
      if (backlog_.empty()) continue;
      const auto [choices, parent] = backlog_.front();
      backlog_.pop_front();
      consider(choices, parent);
      ++lowerings;
    } else if (pick != nullptr) {
      pick->is_proposed = true;
      return pick->proposal;
    } else {
      ++draws;
    }
  }
  return std::nullopt;
}

void Planner::observe(const Attempt& attempt, int failed_step) {
  auto entry = std::ranges::find(entries_, attempt.source,
                                 [](const Entry& each) { return each.proposal.lowered.source; });
  if (entry == entries_.end()) {
    const std::vector<std::string> arms = arms_of(attempt.plan);
    entries_.push_back(
        {choices_of(arms), {{.source = attempt.source}, attempt.estimate}, arms, true});
    entry = entries_.end() - 1;
  }
  entry->number = attempt.number;
  if (attempt.passed()) {
    const auto is_as_fast = [&](const Entry& each) {
      return each.microseconds && *each.microseconds * (1 - least_gain) < attempt.microseconds;
    };
    since_gain_ = std::ranges::any_of(entries_, is_as_fast) ? since_gain_ + 1 : 0;
    entry->microseconds = attempt.microseconds;
    observations_.push_back(observation_of(attempt));
    for (const Step& step : entry->proposal.lowered.applied) lowerer_.credit(step);
    return;
  }
  ++since_gain_;
  const Lowered& lowered = entry->proposal.lowered;
  const bool is_unproved =
      attempt.outcome >= Outcome::Invalid && attempt.outcome <= Outcome::Undecided;
  if (lowered.drafts.empty() || !is_unproved) return;
  const size_t faulty = failed_step >= 0 ? failed_step : lowered.drafts.size() - 1;
  lowerer_.blame(lowered.applied.at(faulty), lowered.drafts.at(faulty));
  lower_again();
}

void Planner::lower_again() {
  for (Entry& entry : entries_) {
    const Lowered& lowered = entry.proposal.lowered;
    for (size_t i = 0; i < lowered.drafts.size() && !entry.microseconds; ++i) {
      if (!lowerer_.is_left_out(lowered.applied[i], lowered.drafts[i])) continue;
      entry.is_proposed = true;
      seen_.erase(entry.choices);
      backlog_.emplace_front(entry.choices, entry.proposal.parent);
    }
  }
}

void Planner::learn_from_earlier(const std::vector<Attempt>& run) {
  std::vector<Observation> observations;
  for (const Attempt& attempt : run) {
    if (attempt.passed() && attempt.estimate > 0) observations.push_back(observation_of(attempt));
  }
  bandit_.learn_from_earlier(observations);
}

double Planner::gain_of(const std::string& plan) const {
  return std::exp(-sum_of(prior_, arms_of(plan)));
}

}  // namespace pavo::optimizer

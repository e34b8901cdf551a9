// The planner that needs no model: it says which plan of rewrites to time next.
//
// It starts from the plans that take every usual recipe, one for each tiling, and goes on to the
// neighbours of the best, which differ in one choice. A plan is worth timing if the cost model,
// corrected by a draw from the bandit, puts it ahead of the best so far.
#pragma once

#include <deque>
#include <optional>

#include "optimizer/attempt.h"
#include "optimizer/bandit.h"
#include "optimizer/plan.h"

namespace pavo::optimizer {

struct Proposal {
  Lowered lowered;
  double estimate = 0;
  int64_t parent = 0;
};

class Planner {
 public:
  /// Unless times are `measured`, it only climbs the cost model. The recipes must outlive it.
  Planner(Lowerer& lowerer, const std::vector<Recipe>& recipes, const Attempt& original,
          NamedIntegers integers, bool measured, uint64_t seed);

  void learn_from_earlier(const std::vector<Attempt>& run);
  /// Empty if nothing is worth timing, at least until more results are in.
  std::optional<Proposal> next(const std::function<bool()>& is_out_of_time);
  /// Of a proposal, or of an attempt from before the run was resumed.
  void observe(const Attempt& attempt, int failed_step);

  /// What the recipes of a plan are expected to gain beyond the cost model.
  double gain_of(const std::string& plan) const;

 private:
  /// A recipe and the settings that it may have.
  struct Decision {
    const Recipe* recipe = nullptr;
    std::vector<Setting> options;
  };
  /// An option for each decision, or `off`.
  using Choices = std::vector<int>;
  static constexpr int off = -1;

  struct Entry {
    Choices choices;
    Proposal proposal;
    std::vector<std::string> arms;
    bool is_proposed = false;
    bool is_expanded = false;
    int64_t number = 0;  ///< Of its attempt.
    std::optional<double> microseconds;
  };

  Weights list_decisions(const std::vector<Recipe>& recipes, const std::string& original);
  Choices changed(Choices choices, size_t decision, int option) const;
  Choices choices_of(const std::vector<std::string>& arms) const;
  Plan plan_of(const Choices& choices) const;
  double estimate_of(const std::string& source) const;
  void consider(const Choices& choices, int64_t parent);
  /// Queues again the entries that have a step which the lowerer now leaves out.
  void lower_again();
  /// Queues the neighbours of one of the best entries. Returns whether there was one left.
  bool expand(const Weights& weights);

  /// The logarithm of its time, up to a constant.
  static double predicted(const Entry& entry, const Weights& weights);
  Entry* worth_timing(const Weights& weights);

  Lowerer& lowerer_;
  NamedIntegers integers_;
  bool measured_;
  Random random_;
  std::vector<Decision> decisions_;
  Weights prior_;
  Bandit bandit_;

  std::deque<std::pair<Choices, int64_t>> backlog_;
  std::set<Choices> seen_;
  std::deque<Entry> entries_;  ///< The original first.
  std::vector<Observation> observations_;
  int since_gain_ = 0;
};

}  // namespace pavo::optimizer

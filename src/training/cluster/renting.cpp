#include "training/cluster/renting.h"

#include <map>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::cluster {
namespace {

/// How many nodes of each group are rented.
using Order = std::vector<int>;

/// Plans orders, each once.
class Market {
 public:
  explicit Market(const Problem& problem) : problem_(problem), groups_(problem.fleet.groups) {}

  const std::optional<Plan>& plan(const Order& order) {
    const auto [place, is_new] = plans_.try_emplace(order);
    if (is_new && std::ranges::max(order) > 0) {
      Problem part = problem_;
      part.fleet = problem_.fleet.part(order);
      place->second = plan_fleet(part);
    }
    return place->second;
  }

  double speed(const Order& order) { return plan(order) ? plan(order)->tokens_per_second() : 0; }
  double price(const Order& order) const { return *problem_.fleet.part(order).price(); }

  Order fastest_owned() {
    Order best;
    for (const Group& group : groups_) best.push_back(group.nodes);
    for (const Group& chosen : groups_) {
      Order zone;
      for (const Group& group : groups_)
        zone.push_back(group.zone == chosen.zone ? group.nodes : 0);
      if (speed(zone) > speed(best)) best = zone;
    }
    if (!plan(best)) refuse_unfit(problem_);
    return without_burdens(best);
  }

  /// Starts from each group alone, and then trades one group's nodes for another's while it helps.
  Order fastest_within(double budget) {
    Order best(groups_.size(), 0);
    for (size_t group = 0; group < groups_.size(); ++group) {
      Order order = filled(Order(groups_.size(), 0), group, budget);
      if (speed(order) > speed(best)) best = order;
      for (size_t other = 0; other < groups_.size(); ++other) order = filled(order, other, budget);
      if (speed(order) >= speed(best)) best = order;
    }
    for (Order start; start != best;) {
      start = best;
      for (size_t from = 0; from < groups_.size(); ++from) {
        for (int fewer = 1; fewer < 2 * start[from]; fewer *= 2) {
          Order less = start;
          less[from] -= std::min(fewer, start[from]);
          for (size_t to = 0; to < groups_.size(); ++to) {
            const Order order = filled(less, to, budget);
            if (speed(order) > speed(best)) best = order;
          }
        }
      }
    }
    return best;
  }

  /// Gives back the nodes without which the order still reaches that speed, dearest first.
  Order trimmed(Order order, double least_speed) {
    std::multimap<double, size_t, std::greater<>> dearest;
    for (size_t group = 0; group < groups_.size(); ++group)
      dearest.emplace(node_price(group), group);
    for (const auto& [_, group] : dearest) {
      for (int fewer = order[group]; fewer > 0;) {
        Order less = order;
        less[group] -= fewer;
        if (less[group] >= 0 && speed(less) >= least_speed) {
          order = less;
        } else {
          fewer /= 2;
        }
      }
    }
    return order;
  }

 private:
  /// Weights go to every node, so a group that is idle or has a slow network may cost more than it
  /// gives. The slowest are tried first.
  Order without_burdens(Order order) {
    std::multimap<double, size_t> by_network;
    for (size_t group = 0; group < groups_.size(); ++group)
      if (order[group] > 0) by_network.emplace(groups_[group].network, group);
    Order faster = order;
    for (const auto& [network, group] : by_network) {
      if (network == by_network.rbegin()->first) break;
      faster[group] = 0;
      if (speed(faster) >= speed(order)) order = faster;
    }
    for (size_t group = 0; group < groups_.size(); ++group) {
      Order less = order;
      less[group] = 0;
      if (order[group] > 0 && is_idle(order, group) && speed(less) >= speed(order)) order = less;
    }
    return order;
  }

  bool is_idle(const Order& order, size_t group) {
    const auto place = static_cast<int>(group - std::count(&order[0], &order[group], 0));
    const auto generates = [&](const Team& team) { return team.replica.group == place; };
    return plan(order)->trainer.gpus_of(place) == 0 &&
           std::ranges::none_of(plan(order)->generators.teams, generates);
  }

  double node_price(size_t group) const { return *groups_[group].price * groups_[group].gpus; }

  Order filled(Order order, size_t group, double budget) const {
    // A budget that is exactly the price must not be missed by rounding.
    const double affordable = (budget * (1 + 1e-9) - price(order)) / node_price(group);
    order[group] +=
        static_cast<int>(std::min<double>(affordable, groups_[group].nodes - order[group]));
    return order;
  }

  const Problem& problem_;
  const std::vector<Group>& groups_;
  std::map<Order, std::optional<Plan>> plans_;
};

}  // namespace

Plan plan_owned(const Problem& problem) {
  Market market(problem);
  return *market.plan(market.fastest_owned());
}

Plan plan_for_budget(const Problem& problem, double budget) {
  Market market(problem);
  const Order order = market.fastest_within(budget);
  if (!market.plan(order)) {
    market.fastest_owned();
    runtime::refuse(text("the model fits in no nodes that {} an hour pays for", budget),
                    "raise --budget", problem.model_span);
  }
  return *market.plan(market.trimmed(order, market.speed(order)));
}

Plan plan_for_throughput(const Problem& problem, double tokens_per_second) {
  Market market(problem);
  Order best = market.fastest_owned();
  if (market.speed(best) < tokens_per_second) best = market.fastest_within(market.price(best));
  if (market.speed(best) < tokens_per_second) {
    runtime::refuse(text("the file's nodes reach at most {:.0f} tokens a second, not {}",
                         market.speed(best), tokens_per_second),
                    "offer more nodes, or raise the batch or the staleness");
  }
  best = market.trimmed(best, tokens_per_second);
  for (double too_little = 0; market.price(best) > 1.005 * too_little;) {
    const double budget = (too_little + market.price(best)) / 2;
    const Order order = market.fastest_within(budget);
    if (market.speed(order) >= tokens_per_second) {
      best = market.trimmed(order, tokens_per_second);
    } else {
      too_little = budget;
    }
  }
  return *market.plan(best);
}

}  // namespace pavo::cluster

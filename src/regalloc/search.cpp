#include "regalloc/search.h"

#include <bit>
#include <limits>
#include <set>
#include <utility>

#include "base/random.h"
#include "regalloc/interference.h"
#include "regalloc/occupancy.h"

namespace pavo::regalloc {
namespace {

using Neighbour = Interference::Neighbour;

constexpr int64_t immovable = int64_t{1} << 40;
/// How much one attempt may do, in neighbours looked at, beyond placing each value once.
constexpr int64_t effort = 20'000'000;
constexpr int most_evictions_per_value = 200;

/// One attempt to fit every value below some limits.
class Packing {
 public:
  Packing(const Function& function, const Interference& graph, const PerBank<int>& limits,
          uint64_t seed)
      : function_(function),
        graph_(graph),
        limits_(limits),
        random_(seed),
        places_(function.values.size()) {
    for (int value = 0; value < places_.size(); ++value) {
      const Value& each = function.values[value];
      places_[value] = each.fixed;
      weights_.push_back(each.fixed ? immovable : each.width);
      if (!each.fixed) wait(value);
    }
  }

  std::optional<Allocation> run() {
    int64_t work = 0;
    int64_t evictions = 0;
    while (!waiting_.empty()) {
      const int value = waiting_.extract(waiting_.begin()).value().second;
      const Choice choice = best_place(value);
      if (choice.cost >= immovable) return std::nullopt;
      places_[value] = choice.place;
      if (choice.cost == 0) continue;
      weights_[value] += function_.values[value].width;
      for (const Neighbour& neighbour : graph_.neighbours[value]) {
        if (!clash(choice.place, neighbour)) continue;
        places_[neighbour.value].reset();
        wait(neighbour.value);
        work += static_cast<int64_t>(graph_.neighbours[neighbour.value].size());
        ++evictions;
      }
      if (work > effort || evictions > most_evictions_per_value * places_.size())
        return std::nullopt;
    }
    // Now that its partners all have places, a value may find a better one that is free.
    Allocation allocation;
    for (int value = 0; value < places_.size(); ++value) {
      if (!function_.values[value].fixed) places_[value] = best_place(value).place;
      allocation.push_back(tuple_at(*places_[value], function_.values[value].width));
    }
    return allocation;
  }

 private:
  struct Choice {
    Register place;
    int64_t cost = std::numeric_limits<int64_t>::max();  ///< Of the values that it would evict.
    double gain = 0;
  };

  void wait(int value) {
    const Value& each = function_.values[value];
    waiting_.emplace(std::pair(each.vector_limit, -each.width), value);
  }

  bool clash(Register place, const Neighbour& neighbour) const {
    const std::optional<Register>& other = places_[neighbour.value];
    if (!other || other->bank != place.bank) return false;
    const int bit = Neighbour::same_start + place.number - other->number;
    return bit >= 0 && bit < 64 && (neighbour.banned >> bit & 1) != 0;
  }

  /// The cheapest; then the one that saves most copies; then the lowest if it is free, or else any.
  Choice best_place(int value) {
    const Value& wanted = function_.values[value];
    for (const Bank bank : all_banks) {
      const int limit = wanted.limit(bank, limits_[bank]);
      const int starts = wanted.may_use[bank] ? std::max(limit - wanted.width + 1, 0) : 0;
      costs_[bank].assign(starts, 0);
      gains_[bank].assign(starts, 0);
    }
    const auto add = [](auto& table, Register place, auto amount) {
      auto& row = table[place.bank];
      if (place.number >= 0 && place.number < row.size()) row[place.number] += amount;
    };
    for (const Register place : function_.machine.reserved) {
      for (int offset = 0; offset < wanted.width; ++offset) add(costs_, place + -offset, immovable);
    }
    for (const Neighbour& neighbour : graph_.neighbours[value]) {
      const std::optional<Register>& other = places_[neighbour.value];
      for (uint64_t rest = other ? neighbour.banned : 0; rest != 0; rest &= rest - 1) {
        add(costs_, *other + (std::countr_zero(rest) - Neighbour::same_start),
            weights_[neighbour.value]);
      }
    }
    for (const Interference::Partner& partner : graph_.partners[value]) {
      if (const auto& other = places_[partner.value])
        add(gains_, *other + partner.distance, partner.gain);
    }

    Choice best;
    int equals = 0;
    for (const Bank bank : {Bank::Predicate, Bank::Vector, Bank::Accumulator}) {
      for (int number = 0; number < costs_[bank].size(); number += wanted.alignment) {
        const Choice choice{{bank, number}, costs_[bank][number], gains_[bank][number]};
        if (choice.cost < best.cost || (choice.cost == best.cost && choice.gain > best.gain)) {
          best = choice;
          equals = 1;
        } else if (choice.cost == best.cost && best.cost > 0 && random_.below(++equals) == 0) {
          best = choice;
        }
      }
    }
    return best;
  }

  const Function& function_;
  const Interference& graph_;
  PerBank<int> limits_;
  Random random_;
  std::vector<std::optional<Register>> places_;
  std::vector<int64_t> weights_;
  /// The most limited first, then the widest, and then in the order of the source.
  std::set<std::pair<std::pair<int, int>, int>> waiting_;
  PerBank<std::vector<int64_t>> costs_;
  PerBank<std::vector<double>> gains_;
};

/// Ways to share `total` registers between the banks, the likeliest first.
std::vector<PerBank<int>> splits_of(int total, const Machine& machine, const Interference& graph) {
  const PerBank<int>& limits = machine.limits;
  const PerBank<int>& pressure = graph.pressure;
  const int least = round_up(pressure[Bank::Vector], accumulator_granule);
  const int most =
      (total - pressure[Bank::Accumulator]) / accumulator_granule * accumulator_granule;
  std::vector<int> choices = {most};
  if (pressure[Bank::Accumulator] > 0)
    choices = {round_up((least + most) / 2, accumulator_granule), most, least};

  std::vector<PerBank<int>> splits;
  for (const int choice : choices) {
    PerBank<int> split = limits;
    split[Bank::Vector] =
        std::min(std::max(choice, total - limits[Bank::Accumulator]), limits[Bank::Vector]);
    split[Bank::Accumulator] = std::clamp(
        total - round_up(split[Bank::Vector], accumulator_granule), 0, limits[Bank::Accumulator]);
    const bool is_new =
        std::ranges::none_of(splits, [&](auto& each) { return each.items == split.items; });
    if (is_new && split[Bank::Vector] >= pressure[Bank::Vector] &&
        split[Bank::Accumulator] >= pressure[Bank::Accumulator]) {
      splits.push_back(split);
    }
  }
  return splits;
}

}  // namespace

std::optional<Allocation> search(const Function& function, uint64_t seed) {
  const Machine& machine = function.machine;
  const Interference graph = interference_of(function);
  const int everything = total_registers(machine.limits);
  int tried = 0;
  for (int waves = waves_for_registers(machine, graph.total_pressure); waves > 0; --waves) {
    const int step = std::min(registers_for_waves(waves), everything);
    const int total =
        step - static_cast<int>(std::ranges::count_if(
                   machine.reserved, [&](Register place) { return place.number >= step; }));
    if (total == std::exchange(tried, total)) continue;
    for (const PerBank<int>& limits : splits_of(total, machine, graph)) {
      if (auto allocation = Packing(function, graph, limits, seed).run()) return allocation;
    }
  }
  return std::nullopt;
}

}  // namespace pavo::regalloc

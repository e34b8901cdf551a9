// Finds the sums inside a shadow that one `ensures` speaks of, and lists their terms.
//
// An output's elements share most of their graph, such as attention's scores and denominators. So
// each sum is boiled down once to a Summary, and each node remembers the summaries beneath it.
#pragma once

#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "sim/check/shadows.h"

namespace pavo::sim {

/// A term is `left` alone, or the product of `left` and `right`.
struct Term {
  Shadow left = Shadows::zero;
  Shadow right = Shadows::zero;
  TagId tag = no_fields;
  FieldMask inside = 0;  ///< The fields consumed by the reductions and loops that added it.
};

/// A multiset of terms, as the sum of their hashes, so that order does not matter.
struct TermCount {
  int64_t count = 0;
  uint64_t hash = 0;

  void add(uint64_t term) {
    ++count;
    hash += scramble(term);
  }
  auto operator<=>(const TermCount&) const = default;
};

/// The terms of one sum, leaving out its initial value and biases.
struct Summary {
  /// Every term has just the `carried` fields of those listed, unmixed, and the same `fixed` ones.
  bool regular = true;
  FieldMask carried = 0;
  TagId fixed = no_fields;
  TermCount terms;  ///< By their summed fields.
  Shadow example = Shadows::zero;
};

class SumFinder {
 public:
  struct Query {
    Over over = Over::Sum;
    bool inner = false;
    FieldMask summed = 0;
    FieldMask listed = 0;
    /// For each kind of `Over`, whether inner sums are also looked for beneath it.
    std::array<bool, 3> looks_under = {};
  };

  SumFinder(Run& run, Shadows& shadows, const Query& query);

  const Query& query() const { return query_; }
  /// The numbers of the distinct summaries of the sums that the query speaks of.
  const std::vector<int>& find(Shadow root);
  const Summary& summary(int number) const { return summaries_[number]; }
  void for_each_term(Shadow sum, const std::function<void(const Term&)>& visit);

 private:
  /// Inner sums count only once the walk is within a term of an outer one.
  struct Position {
    Shadow shadow = Shadows::zero;
    bool counts = true;
  };
  /// A part of a sum whose terms are still to be listed.
  struct Part {
    Shadow shadow = Shadows::zero;
    TagId gained = no_fields;
    FieldMask inside = 0;
    bool nested = false;  ///< A consuming merge has taken it, so its factors are not outermost.
  };
  /// What the query sees of a row or column of a product.
  struct LineView {
    uint64_t summed = 0;  ///< A hash of its zeros and summed fields; 0 until it is known.
    TagId fixed = no_fields;
    bool uniform = true;  ///< All but its zeros have the same fixed fields.
  };
  using SetId = uint32_t;

  template <typename OnTerm, typename OnProducts>
  void walk(Shadow sum, std::vector<Position>* factors, const OnTerm& on_term,
            const OnProducts& on_products);
  template <typename OnTerm>
  void for_each_product(const Node& node, const Part& part, const OnTerm& on_term);
  const LineView& view(uint32_t line);
  Summary summarise_term(const Term& term);
  Summary summarise_products(const Node& node, const Part& part);
  SetId summarise(Shadow sum, std::vector<Position>& factors);
  SetId expand(Position position, std::vector<Position>& children);
  SetId& known(Position position);
  SetId intern(std::vector<int> set);
  SetId unite(SetId a, SetId b);

  Run& run_;
  Shadows& shadows_;
  Query query_;
  std::vector<Summary> summaries_;
  std::map<std::tuple<FieldMask, TagId, TermCount>, SetId> regular_;
  std::vector<std::vector<int>> sets_;
  std::map<std::vector<int>, SetId> set_numbers_;
  std::array<std::vector<SetId>, 2> known_;  ///< By `counts`, then shadow. 0 is not yet known.
  std::unordered_map<uint32_t, LineView> views_;
  std::unordered_map<uint64_t, Summary> products_;  ///< With no fixed fields.
};

}  // namespace pavo::sim

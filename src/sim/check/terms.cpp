#include "sim/check/terms.h"

#include <algorithm>
#include <set>

namespace pavo::sim {
namespace {

using Kind = Node::Kind;
constexpr uint32_t empty_set = 1;
constexpr int parts_per_step = 8;

void add_to(Summary& whole, const Summary& part) {
  whole.regular &= part.regular;
  if (part.terms.count == 0) return;
  if (whole.terms.count == 0) {
    whole.fixed = part.fixed;
  } else {
    whole.regular &= whole.carried == part.carried && whole.fixed == part.fixed;
  }
  whole.carried |= part.carried;
  whole.terms.count += part.terms.count;
  whole.terms.hash += part.terms.hash;
}

}  // namespace

SumFinder::SumFinder(Run& run, Shadows& shadows, const Query& query)
    : run_(run), shadows_(shadows), query_(query), sets_(empty_set + 1) {}

template <typename OnTerm, typename OnProducts>
void SumFinder::walk(Shadow sum, std::vector<Position>* factors, const OnTerm& on_term,
                     const OnProducts& on_products) {
  TagTable& tags = shadows_.tags;
  std::set<std::pair<Shadow, TagId>> seen;
  std::vector<Part> open = {{sum}};
  for (int64_t parts = 1; !open.empty(); ++parts) {
    if (parts % parts_per_step == 0) run_.spend(1);
    const Part part = open.back();
    open.pop_back();
    const Node& node = shadows_[part.shadow];
    if (shadows_.is_identity(part.shadow, query_.over)) continue;
    // A maximum may repeat its terms, and an idempotent loop can do so exponentially often.
    if (query_.over != Over::Sum && !seen.emplace(part.shadow, part.gained).second) continue;
    if (!node.is_open(query_.over)) {
      on_term(Term{part.shadow, Shadows::zero, tags.complete(node.tag, part.gained), part.inside});
    } else if (node.kind == Kind::Scale) {
      if (factors != nullptr && !part.nested) factors->push_back({node.b});
      open.push_back(
          {node.a, tags.complete(shadows_[node.b].tag, part.gained), part.inside, part.nested});
    } else {
      const Consumption& rule = shadows_.consumption(node.op);
      const bool nested = part.nested || rule.consumed != 0;
      if (node.kind == Kind::Products) {
        on_products(node, part);
        open.push_back({node.a, part.gained, part.inside, nested});
      } else {
        const FieldMask inside = part.inside | (rule.gathers ? shadows_.spanned(node) : 0);
        open.push_back({node.b, part.gained, inside | rule.inside[1], nested});
        open.push_back({node.a, part.gained, inside | rule.inside[0], nested});
      }
    }
  }
}

template <typename OnTerm>
void SumFinder::for_each_product(const Node& node, const Part& part, const OnTerm& on_term) {
  TagTable& tags = shadows_.tags;
  const std::span<const Shadow> left = shadows_.line(node.b);
  const std::span<const Shadow> right = shadows_.line(node.c);
  const FieldMask inside = part.inside | shadows_.consumption(node.op).consumed;
  for (size_t k = 0; k < left.size(); ++k) {
    if (left[k] == Shadows::zero || right[k] == Shadows::zero) continue;
    const TagId tag = tags.unite(shadows_[left[k]].tag, shadows_[right[k]].tag);
    on_term(Term{left[k], right[k], tags.complete(tag, part.gained), inside});
  }
}

void SumFinder::for_each_term(Shadow sum, const std::function<void(const Term&)>& visit) {
  walk(sum, nullptr, visit,
       [&](const Node& node, const Part& part) { for_each_product(node, part, visit); });
}

Summary SumFinder::summarise_term(const Term& term) {
  TagTable& tags = shadows_.tags;
  const FieldMask carried = tags.present(term.tag) & query_.listed;
  if ((carried & query_.summed) == 0) return {.regular = (term.inside & query_.summed) == 0};
  Summary summary{(tags.mixed(term.tag) & query_.listed) == 0, carried,
                  tags.only(term.tag, query_.listed & ~query_.summed)};
  summary.terms.add(tags.hash(term.tag, query_.summed));
  return summary;
}

const SumFinder::LineView& SumFinder::view(uint32_t line) {
  LineView& view = views_[line];
  if (view.summed != 0) return view;
  TagTable& tags = shadows_.tags;
  const FieldMask others = ~query_.listed | query_.summed;
  bool first = true;
  for (const Shadow element : shadows_.line(line)) {
    const TagId tag = shadows_[element].tag;
    const bool is_zero = element == Shadows::zero;
    view.summed = scramble(view.summed + (is_zero ? 1 : 2 + tags.hash(tag, query_.summed)));
    if (is_zero) continue;
    if (std::exchange(first, false)) view.fixed = tags.without(tag, others);
    view.uniform &= tags.equal_but_for(view.fixed, tag, others);
  }
  return view;
}

/// Every element of a tile of results usually sums over the same values, so the products are
/// listed for the first alone.
Summary SumFinder::summarise_products(const Node& node, const Part& part) {
  const auto list = [&] {
    Summary summary;
    for_each_product(node, part, [&](const Term& term) { add_to(summary, summarise_term(term)); });
    return summary;
  };
  const LineView& left = view(node.b);
  const LineView& right = view(node.c);
  if (!left.uniform || !right.uniform) return list();
  TagTable& tags = shadows_.tags;
  const FieldMask fixed_fields = query_.listed & ~query_.summed;
  const TagId fixed =
      tags.complete(tags.unite(left.fixed, right.fixed), tags.only(part.gained, fixed_fields));
  if (tags.mixed(fixed) != 0) return list();

  uint64_t key = scramble(left.summed + scramble(right.summed));
  key = scramble(key + tags.hash(part.gained, query_.summed));
  key = scramble(key + (part.inside | shadows_.consumption(node.op).consumed));
  const auto [found, is_new] = products_.try_emplace(key);
  if (is_new) found->second = list();
  Summary summary = found->second;
  summary.carried = (summary.carried & query_.summed) | tags.present(fixed);
  summary.fixed = fixed;
  return summary;
}

SumFinder::SetId SumFinder::summarise(Shadow sum, std::vector<Position>& factors) {
  Summary whole{.example = sum};
  walk(
      sum, &factors, [&](const Term& term) { add_to(whole, summarise_term(term)); },
      [&](const Node& node, const Part& part) { add_to(whole, summarise_products(node, part)); });
  SetId irregular = 0;
  SetId& set = whole.regular ? regular_[{whole.carried, whole.fixed, whole.terms}] : irregular;
  if (set == 0) {
    set = static_cast<SetId>(sets_.size());
    sets_.push_back({static_cast<int>(summaries_.size())});
    summaries_.push_back(whole);
  }
  return set;
}

/// Returns the summary of the node itself, if it has one, and lists the nodes to look at next.
SumFinder::SetId SumFinder::expand(Position position, std::vector<Position>& children) {
  const Node& node = shadows_[position.shadow];
  const bool is_reduction = node.is_open() && node.spans != 0;
  const bool spans_summed = node.is_open() && (shadows_.spanned(node) & query_.summed) != 0;
  if (position.counts && spans_summed && node.over == query_.over) {
    return summarise(position.shadow, children);
  }
  const bool hides = node.over == Over::Sum
                         ? position.counts && spans_summed
                         : is_reduction && !query_.looks_under[static_cast<int>(node.over)];
  if (hides) return empty_set;

  const auto add_term = [&](Shadow shadow) {
    const Node& term = shadows_[shadow];
    const bool continues = term.is_open(node.over) && term.spans != 0;
    children.push_back({shadow, position.counts || (is_reduction && !continues)});
  };
  add_term(node.a);
  if (node.kind == Kind::Merge) {
    add_term(node.b);
  } else if (node.kind == Kind::Products) {
    const std::span<const Shadow> left = shadows_.line(node.b);
    const std::span<const Shadow> right = shadows_.line(node.c);
    for (size_t k = 0; k < left.size(); ++k) {
      if (left[k] == Shadows::zero || right[k] == Shadows::zero) continue;
      for (const Shadow factor : {left[k], right[k]}) {
        if (shadows_[factor].has_sums)
          children.push_back({factor, position.counts || is_reduction});
      }
    }
  } else {
    children.push_back({node.b, position.counts});
  }
  return empty_set;
}

SumFinder::SetId& SumFinder::known(Position position) {
  std::vector<SetId>& all = known_[position.counts ? 1 : 0];
  if (all.size() < shadows_.size()) all.resize(shadows_.size());
  SetId& set = all[position.shadow];
  if (set == 0 && !shadows_[position.shadow].has_sums) set = empty_set;
  return set;
}

SumFinder::SetId SumFinder::intern(std::vector<int> set) {
  const auto [found, is_new] = set_numbers_.try_emplace(set, static_cast<SetId>(sets_.size()));
  if (is_new) sets_.push_back(std::move(set));
  return found->second;
}

SumFinder::SetId SumFinder::unite(SetId a, SetId b) {
  if (a == b || b == empty_set) return a;
  if (a == empty_set) return b;
  std::vector<int> both;
  std::set_union(sets_[a].begin(), sets_[a].end(), sets_[b].begin(), sets_[b].end(),
                 std::back_inserter(both));
  run_.spend(static_cast<int64_t>(both.size()) / parts_per_step);
  return intern(std::move(both));
}

const std::vector<int>& SumFinder::find(Shadow root) {
  // A loop's chain of nodes is as long as its trip count, so this keeps its own stack.
  struct Visit {
    Position position;
    SetId found = empty_set;
    size_t first_child = 0;
  };
  std::vector<Visit> visits = {{}};
  std::vector<Position> children = {{root, !query_.inner}};
  for (;;) {
    if (children.size() > visits.back().first_child) {
      const Position child = children.back();
      children.pop_back();
      if (const SetId set = known(child); set != 0) {
        visits.back().found = unite(visits.back().found, set);
      } else {
        const size_t first_child = children.size();
        visits.push_back({child, expand(child, children), first_child});
      }
      continue;
    }
    const Visit done = visits.back();
    visits.pop_back();
    if (visits.empty()) return sets_[done.found];
    known(done.position) = done.found;
    visits.back().found = unite(visits.back().found, done.found);
  }
}

}  // namespace pavo::sim

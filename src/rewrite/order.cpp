// Which block takes which item, in what order, and beside which others.
#include <algorithm>

#include "ir/tile_queries.h"
#include "rewrite/affine.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

std::vector<std::string> item_variables(Draft& draft) {
  std::vector<std::string> names;
  for (const Expression* target : items_of(draft.grid().targets[0])) names.push_back(target->text);
  const tile::Kernel& kernel = draft.built();
  need(names.size() == kernel.op(kernel.grid).as<tile::Grid>()->extents.size(),
       "its items are not unpacked");
  return names;
}

/// What decides how often the loops in a block run, and which of its branches do.
Names control_of(Draft& draft, const Block& block) {
  Names names;
  walk_statements(block, [&](const Statement& each) {
    const bool steers = each.kind == Statement::Kind::If &&
                        (calls(each, "tma_load") || each.body[0].kind == Statement::Kind::Continue);
    if (each.kind == Statement::Kind::For || steers) names.merge(draft.sources_of(each.value));
  });
  return names;
}

/// The loads in loops that are the same for all values of an item's variable.
std::vector<Expression*> loads_shared_along(Draft& draft, const std::string& variable) {
  std::vector<Expression*> loads;
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (Statement& loop : block) {
      if (loop.kind != Statement::Kind::For) continue;
      for (Statement& each : loop.body) {
        if (!is_call(each, "tma_load")) continue;
        if (!draft.sources_of(*argument(each.value, 1, "source")).contains(variable))
          loads.push_back(&each.value);
      }
    }
  });
  return loads;
}

/// Whether clusters along a grid's axis are known to add more than an eighth to its items.
bool pads_much(const tile::Kernel& kernel, size_t axis, int64_t blocks) {
  const Expr& items = kernel.op(kernel.grid).as<tile::Grid>()->extents[axis];
  return items.is_constant() && 8 * floor_mod(-items.value(), blocks) > items.value();
}

}  // namespace

void persistent(Draft& draft, const Setting& setting) {
  need(!draft.built().pipes.empty(), "it has no pipe that could run ahead into the next item");
  Expression& grid = draft.grid().value;
  set_option(grid, "persistent", code("True"));
  if (setting.at("dynamic") != 0) set_option(grid, "schedule", code("\"dynamic\""));
}

void tile_order(Draft& draft, const Setting& setting) {
  need(item_variables(draft).size() > 1 && has_product(draft.grid()),
       "its items share no factors along two axes");
  set_option(draft.grid().value, "group", code("{}", setting.at("group")));
}

void longest_first(Draft& draft, const Setting& /*setting*/) {
  const std::vector<std::string> variables = item_variables(draft);
  const Range range = *range_of(draft, product_loop(draft).statement());
  const Names sources = draft.sources_of(range.stop);
  const auto grows = std::find_if(variables.rbegin(), variables.rend(),
                                  [&](const std::string& each) { return sources.contains(each); });
  need(grows != variables.rend(), "all of its items are equally long");
  const size_t axis = variables.rend() - grows - 1;
  Statement& grid = draft.grid();
  const std::string item = draft.fresh("item");
  const Sum reversed = Sum(grid.value.children[axis + 1]) - Sum(code("{}", item)) - 1;
  substitute(grid.targets[0], {{*grows, code("{}", item)}});
  insert(grid.body, 0, lines("{} = {}  # The longest first.", *grows, reversed.spelt()));
}

void stagger(Draft& draft, const Setting& /*setting*/) {
  const std::string column = item_variables(draft).back();
  const Place place = product_loop(draft);
  Statement& loop = place.statement();
  const Range range = *range_of(draft, loop);
  need(!calls(loop, "max") && draft.built().buffers.empty(),
       "the order of its trips matters, or is fixed by a ring");
  const std::string step = draft.fresh("turn");
  const std::string steps = draft.fresh("turns");
  loop.targets[0] = code("{}", step);
  loop.value = code("range({})", steps);
  insert(loop.body, 0,
         lines("{} = {}  # Neighbours start at different places.", range.variable,
               range.at(code("({} + {}) % {}", step, column, steps))));
  insert(*place.block, place.position, lines("{} = {}", steps, range.trips()));
}

void multicast(Draft& draft, const Setting& setting) {
  need(option(draft.grid().value, "cluster") == nullptr, "it has clusters already");
  const std::vector<std::string> variables = item_variables(draft);
  const Names control = control_of(draft, draft.grid().body);
  size_t best = 0;
  int64_t most_elements = 0;
  for (size_t axis = 0; axis < variables.size(); ++axis) {
    int64_t elements = 0;
    for (const Expression* load : loads_shared_along(draft, variables[axis])) {
      elements += tile::element_count(draft.fact(*argument(*load, 1, "source")).shape);
    }
    if (control.contains(variables[axis]) || elements <= most_elements ||
        pads_much(draft.built(), axis, setting.at("blocks")))
      continue;
    most_elements = elements;
    best = axis;
  }
  need(most_elements > 0, "neighbouring items load no box in step");
  for (Expression* load : loads_shared_along(draft, variables[best]))
    set_option(*load, "multicast", code("{}", best));
  std::vector<int64_t> cluster(variables.size(), 1);
  cluster[best] = setting.at("blocks");
  set_option(draft.grid().value, "cluster", code("({},)", join(cluster)));
}

}  // namespace pavo::rewriting

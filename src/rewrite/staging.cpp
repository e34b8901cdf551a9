// What a kernel without roles can do once its factors are in shared memory.
#include "rewrite/staging.h"

#include <algorithm>

#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

constexpr int64_t rows_of_a_warpgroup = 64;

bool is_buffer(const Draft& draft, const Expression& expression) {
  const Fact& fact = draft.fact(expression);
  return fact.kind == Fact::Kind::View && fact.memory.space == tile::Space::Shared;
}

/// For `pv.load(buffer)` or its transpose, the same of the buffer itself.
std::optional<Expression> in_shared_memory(const Draft& draft, const Expression& factor) {
  const auto [base, flips] = untransposed(draft.resolved(factor));
  const Expression& load = draft.resolved(*base);
  if (!is_call(load, "load") || load.children.size() != 2 || !is_buffer(draft, load.children[1]))
    return std::nullopt;
  return transposed(load.children[1], flips);
}

}  // namespace

bool is_product(const Statement& statement) {
  return !assigned_name(statement).empty() && is_call(statement.value, "mma");
}

std::vector<Fill> fills_at(const Draft& draft, const Block& block, size_t position) {
  if (!is_call(block[position], "sync")) return {};
  std::vector<Fill> fills;
  for (++position; position < block.size() && is_call(block[position], "store"); ++position) {
    const std::vector<Expression>& parts = block[position].value.children;
    if (parts.size() != 3 || parts[1].kind != Kind::Name || !is_buffer(draft, parts[1])) return {};
    fills.push_back({parts[1].text, parts[2]});
  }
  return position < block.size() && is_call(block[position], "sync") ? fills : std::vector<Fill>();
}

std::optional<Statement> as_copy(const Draft& draft, const Fill& fill, const Expression& target,
                                 bool may_use_tma) {
  if (!is_call(fill.value, "load")) return std::nullopt;
  const Expression& source = *argument(fill.value, 0, "source");
  const Expression* mask = argument(fill.value, 1, "mask");
  const Expression* other = argument(fill.value, 2, "other");
  if (!draft.is_aligned(source) || (other != nullptr && draft.fact(*other).constant != 0.0))
    return std::nullopt;
  if (mask != nullptr) return line("pv.copy_async({}, {}, mask={})", target, source, *mask);
  const bool is_box = draft.fact(source).kind == Fact::Kind::View;
  return line("pv.{}({}, {})", is_box && may_use_tma ? "tma_load" : "copy_async", target, source);
}

Expression take_declaration(Draft& draft, const std::string& name) {
  Block& body = draft.kernel.body;
  const auto found = std::ranges::find(body, name, assigned_name);
  need(found != body.end() && is_call(found->value, "shared"),
       "a buffer is not declared above the grid");
  const Expression call = found->value;
  replace(body, found - body.begin(), 1, {});
  return call;
}

void wgmma(Draft& draft, const Setting& /*setting*/) {
  need(draft.target().has_wgmma, "the target has no wgmma");
  int64_t rows = 0;
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      if (!is_product(block[i])) continue;
      std::vector<Expression>& parts = block[i].value.children;
      const std::optional<Expression> right = in_shared_memory(draft, parts[2]);
      need(right.has_value(), "the right factor of a product is not in shared memory");
      rows = draft.fact(block[i].value).shape.at(0);
      parts[0] = code("pv.wgmma");
      parts[1] = in_shared_memory(draft, parts[1]).value_or(parts[1]);
      parts[2] = *right;
      insert(block, ++i, lines("pv.wgmma_wait(0)"));
    }
  });
  need(rows > 0, "it has no `pv.mma`");
  need(rows % rows_of_a_warpgroup == 0, "its products' rows are not a multiple of 64");
  const int64_t groups = rows / rows_of_a_warpgroup;
  set_option(draft.decorator(), "warps", code("{}", 4 * (groups > 3 ? 2 : groups)));
  remove_dead_code(draft.kernel.body);
}

void copy_ring(Draft& draft, const Setting& setting) {
  need(setting.at("stages") >= 2, "a ring has at least two stages");
  const Place place = product_loop(draft);
  Statement loop = place.statement();
  const Range range = *range_of(draft, loop);
  const std::string stages = draft.fresh("STAGES");
  const std::string step = range.variable == "step" ? draft.fresh("trip") : draft.fresh("step");
  const std::string steps = draft.fresh(step + "s");
  const std::string prefetch = draft.fresh("prefetch");

  Block fetching = lines("{} = {}", range.variable, range.at(code("{}", step)));
  Block using_it = fetching;
  Replacements slots;
  for (size_t i = 0; i < loop.body.size(); ++i) {
    const std::vector<Fill> fills = fills_at(draft, loop.body, i);
    for (const Fill& fill : fills) {
      slots[fill.buffer] = code("{}[{} % {}]", fill.buffer, step, stages);
      const std::optional<Statement> copy = as_copy(draft, fill, slots[fill.buffer], false);
      need(copy.has_value(), "a staged factor is computed, or its rows are not aligned");
      fetching.push_back(*copy);
    }
    if (fills.empty()) {
      fetching.push_back(loop.body[i]);
      using_it.push_back(loop.body[i]);
    } else {
      i += fills.size() + 1;
    }
  }
  need(!slots.empty(), "its loop stages no factor");
  for (Statement& statement : using_it) substitute(statement, slots);

  Block ring = lines(
      "{0} = {1}\n\ndef {2}({3}):\n    if {3} < {0}:\n        pass\n    pv.copy_commit()\n\n"
      "for early in pv.static_range({4} - 1):\n    {2}(early)\n"
      "for {3} in range({0}):\n    pv.copy_wait({4} - 2)\n    pv.sync()\n    {2}({3} + {4} - 1)\n"
      "pv.copy_wait(0)",
      steps, range.trips(), prefetch, step, stages);
  const Replacements early = {{"early", code("{}", draft.fresh("early"))}};
  substitute(ring[2], early);
  ring[1].body[0].body =
      slice(fetching, [](const Statement& each) { return is_call(each, "copy_async"); });
  append(ring[3].body, std::move(using_it));
  replace(*place.block, place.position, 1, std::move(ring));

  for (const auto& [buffer, slot] : slots) {
    Expression declaration = take_declaration(draft, buffer);
    std::vector<Expression>& shape = argument(declaration, 1, "shape")->children;
    shape.insert(shape.begin(), code("{}", stages));
    draft.declare(lines("{} = {}", buffer, declaration));
  }
  draft.set_constant(stages, setting.at("stages"));
  remove_dead_code(draft.kernel.body);
}

}  // namespace pavo::rewriting

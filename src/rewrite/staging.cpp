// Factors on their way through shared memory, in a kernel without roles.
#include "rewrite/staging.h"

#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/rewrites.h"
#include "rewrite/sizes.h"

namespace pavo::rewriting {
namespace {

constexpr int64_t rows_of_a_warpgroup = 64;

bool is_buffer(const Draft& draft, const Expression& expression) {
  const Fact& fact = draft.fact(expression);
  return fact.kind == Fact::Kind::View && fact.memory.space == tile::Space::Shared;
}

bool is_product(const Statement& statement) {
  return !assigned_name(statement).empty() && is_call(statement.value, "mma");
}

/// A factor that goes through shared memory.
struct Factor {
  std::string variable;
  const Statement* assignment = nullptr;
  const Statement* product = nullptr;  ///< The first that uses it.
  bool is_loaded = false;  ///< Its one assignment is a load, so the buffer can take its name.
  bool flips = false;      ///< The buffer holds its transpose, which is how it lies in memory.
  Expression value;
  std::string buffer;
  Block declaration;
  Block assertion;
};

class Stager {
 public:
  explicit Stager(Draft& draft) : draft_(draft), sizes_(draft) {}

  void run() {
    collect(draft_.grid().body, {}, "");
    need(!factors_.empty(), "no factor of a product in it comes from a load");
    Block staged = rewritten(draft_.grid().body);
    draft_.grid().body = std::move(staged);
    for (const Factor& factor : factors_) draft_.declare(factor.declaration);
    remove_dead_code(draft_.kernel.body);
  }

 private:
  struct Assignment {
    const Statement* statement = nullptr;
    std::string loop;  ///< The variable of the innermost loop around it.
  };
  using Assignments = std::map<std::string, Assignment>;

  void collect(const Block& block, Assignments latest, const std::string& loop) {
    for (const Statement& statement : block) {
      if (is_product(statement)) {
        for (const size_t side : {1, 2}) consider(statement, side, latest);
      }
      for (const std::string& name : writes(statement)) latest.erase(name);
      if (!assigned_name(statement).empty()) latest[assigned_name(statement)] = {&statement, loop};
      const std::optional<Range> range = range_of(draft_, statement);
      collect(statement.body, latest, range ? range->variable : loop);
      collect(statement.otherwise, latest, loop);
    }
  }

  bool comes_from_product(const Expression& value) {
    bool found = false;
    const Names sources = draft_.sources_of(value);
    walk_statements(draft_.grid().body, [&](const Statement& each) {
      found = found || (is_product(each) && sources.contains(assigned_name(each)));
    });
    return found;
  }

  void consider(const Statement& product, size_t side, const Assignments& latest) {
    const Expression& use = *untransposed(product.value.children[side]).first;
    const auto found = latest.find(use.text);
    if (use.kind != Kind::Name || found == latest.end()) return;
    const auto& [assignment, loop] = found->second;
    if (std::ranges::count(factors_, assignment, &Factor::assignment) > 0) return;
    Factor factor{use.text, assignment, &product};
    const auto [value, flips] = untransposed(assignment->value);
    factor.is_loaded = is_call(*value, "load") && draft_.definition(use.text) != nullptr;
    // A left factor may stay in registers, which suits one that is computed once, or by a product.
    if (side == 1 && !factor.is_loaded && (loop.empty() || comes_from_product(assignment->value)))
      return;

    factor.value = use;
    factor.buffer = factor.is_loaded ? use.text : draft_.fresh(use.text + "_shared");
    if (factor.is_loaded) {
      factor.value = *value;
      Expression& source = *argument(factor.value, 0, "source");
      const Fact& place = draft_.fact(source);
      const bool lies_across = place.kind == Fact::Kind::View &&
                               !std::ranges::is_sorted(place.axes) &&
                               factor.value.children.size() == 2;
      factor.flips = flips != lies_across;
      if (!lies_across && !loop.empty())
        factor.assertion = assertion_for(source, factor.buffer, loop);
      if (lies_across) source = transposed(source, true);
    }
    factor.declaration = declaration_for(use, factor);
    factors_.push_back(std::move(factor));
  }

  Block declaration_for(const Expression& use, const Factor& factor) {
    Expression shape = sizes_.shape_of(use);
    if (factor.flips) std::ranges::reverse(shape.children);
    const Fact& fact = draft_.fact(use);
    const int64_t row_bytes = fact.shape[factor.flips ? 0 : 1] * size_in_bytes(fact.dtype);
    need(row_bytes % 32 == 0, "the rows of a factor are too short for a swizzle");
    return lines("{} = pv.shared(pv.{}, {}, swizzle={})", factor.buffer, name(fact.dtype), shape,
                 row_bytes % 128 == 0  ? 128
                 : row_bytes % 64 == 0 ? 64
                                       : 32);
  }

  /// That the buffer holds this trip's part of the tensor, if a field of its tag can say so.
  Block assertion_for(const Expression& source, const std::string& buffer,
                      const std::string& loop) {
    if (!is_method(source, "tile") || source.children.size() != 3) return {};
    const Contract& contract = draft_.built().contract;
    const Fact& view = draft_.fact(receiver(source));
    const auto tag = std::ranges::find(contract.tags, view.memory.index, &TensorTag::tensor);
    const std::vector<const Expression*> origin = items_of(source.children[1]);
    const std::vector<const Expression*> shape = items_of(source.children[2]);
    if (tag == contract.tags.end() || tag->cases.size() != 1) return {};
    if (origin.size() != view.axes.size() || shape.size() != view.axes.size()) return {};
    for (size_t axis = 0; axis < origin.size(); ++axis) {
      if (!view.whole_extents[axis] || !draft_.sources_of(*origin[axis]).contains(loop)) continue;
      for (const Field& field : tag->cases[0].fields) {
        if (field.value != tag->indices[view.axes[axis]]) continue;
        const std::string t = reads(source).contains("t") ? "tag" : "t";
        return lines("pv.assert_tags(lambda {}: {} <= {}.{} < {}, {})", t, *origin[axis], t,
                     contract.fields[field.id], (Sum(*origin[axis]) + Sum(*shape[axis])).spelt(),
                     buffer);
      }
    }
    return {};
  }

  /// Where in the block a factor must be ready: before the first statement that uses it.
  static size_t first_use(const Block& block, const Factor& factor) {
    size_t position = factor.assignment - block.data() + 1;
    const auto needs_it = [&](const Statement& each) {
      if (!factor.is_loaded)
        return &each == factor.product ||
               (!each.body.empty() && reads(each).contains(factor.variable));
      return reads(each).contains(factor.variable) || overlap(writes(each), reads(factor.value));
    };
    while (position + 1 < block.size() && !needs_it(block[position])) ++position;
    return position;
  }

  /// The factors that this block assigns, by the position of their group.
  std::map<size_t, std::vector<const Factor*>> groups_in(const Block& block) const {
    std::map<size_t, std::vector<const Factor*>> groups;
    for (const Factor& factor : factors_) {
      if (factor.assignment < block.data() || factor.assignment >= block.data() + block.size())
        continue;
      size_t position = first_use(block, factor);
      // Products that share a factor, as those of a gated unit do, share a group.
      for (const auto& [earlier, members] : groups) {
        const bool shares = std::ranges::any_of(members, [&](const Factor* each) {
          return reads(*factor.product).contains(each->variable);
        });
        const auto between = [&](const Statement& each) {
          return overlap(writes(each), reads(factor.value));
        };
        if (shares && factor.is_loaded && earlier < position &&
            std::none_of(block.begin() + earlier, block.begin() + position, between)) {
          position = earlier;
        }
      }
      groups[position].push_back(&factor);
    }
    return groups;
  }

  static Block filled(const std::vector<const Factor*>& group) {
    Block block = lines("pv.sync()");
    for (const Factor* factor : group)
      append(block, lines("pv.store({}, {})", factor->buffer, factor->value));
    append(block, lines("pv.sync()"));
    for (const Factor* factor : group) append(block, factor->assertion);
    return block;
  }

  Block rewritten(const Block& block) const {
    const auto groups = groups_in(block);
    Block result;
    for (size_t i = 0; i < block.size(); ++i) {
      if (const auto group = groups.find(i); group != groups.end())
        append(result, filled(group->second));
      const auto is_replaced = [&](const Factor& each) {
        return each.is_loaded && each.assignment == &block[i];
      };
      if (std::ranges::any_of(factors_, is_replaced)) continue;
      Replacements loads;
      for (const Factor& factor : factors_) {
        if (!factor.is_loaded && factor.product != &block[i]) continue;
        loads[factor.variable] = transposed(code("pv.load({})", factor.buffer), factor.flips);
      }
      Statement& copy = result.emplace_back(block[i]);
      substitute(copy.value, loads);
      walk(copy.value, [](Expression& each) {
        if (untransposed(each).first != &each) each = transposed(each, false);
      });
      if (copy.kind == Statement::Kind::Define) continue;
      copy.body = rewritten(block[i].body);
      copy.otherwise = rewritten(block[i].otherwise);
    }
    return result;
  }

  Draft& draft_;
  Sizes sizes_;
  std::vector<Factor> factors_;
};

/// For `pv.load(buffer)` or its transpose, the same of the buffer itself.
std::optional<Expression> in_shared_memory(const Draft& draft, const Expression& factor) {
  const auto [base, flips] = untransposed(draft.resolved(factor));
  const Expression& load = draft.resolved(*base);
  if (!is_call(load, "load") || load.children.size() != 2 || !is_buffer(draft, load.children[1]))
    return std::nullopt;
  return transposed(load.children[1], flips);
}

}  // namespace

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

void stage(Draft& draft, const Setting& /*setting*/) {
  need(draft.built().buffers.empty(), "it has shared memory already");
  Stager(draft).run();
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

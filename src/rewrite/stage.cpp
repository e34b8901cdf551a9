// Sends the factors of a kernel's products through swizzled shared memory, in the form that
// `staging.h` describes.
#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/rewrites.h"
#include "rewrite/sizes.h"
#include "rewrite/staging.h"

namespace pavo::rewriting {
namespace {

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

}  // namespace

void stage(Draft& draft, const Setting& /*setting*/) {
  need(draft.built().buffers.empty(), "it has shared memory already");
  Stager(draft).run();
}

}  // namespace pavo::rewriting

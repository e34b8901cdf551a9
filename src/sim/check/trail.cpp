#include "sim/check/trail.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::sim {
namespace {

using Kind = Node::Kind;
constexpr int most_steps = 6;

struct Teller {
  const Run& run;
  const Shadows& shadows;

  Span span(OpId op) const { return op == absent ? Span{} : run.span(op); }

  std::string element(const Node& node) const {
    const Shadows::Source source = Shadows::source(node);
    const TensorMemory& tensor = run.tensors[source.tensor];
    return tensor.spell(tensor.index_of(source.offset));
  }

  std::string tag(const Node& node) const {
    return node.tag == no_fields ? "with no fields" : shadows.tags.spell(node.tag);
  }

  std::string loaded(const Node& node) const {
    const int allocation = Shadows::source(node).allocation;
    if (node.op == absent) return "as the kernel received it";
    return allocation == absent ? "loaded here"
                                : "loaded here into " + run.allocation_name(allocation);
  }

  std::string unwritten(const Node& node) const {
    constexpr std::array reasons = {"which nothing has written",
                                    "which this item has not written (an earlier one did)",
                                    "which has not been written since its slot was acquired"};
    return text("{}, {}", run.shared_element_name(node.a), reasons.at(node.b));
  }

  std::string operand(Shadow shadow) const {
    const Node& node = shadows[shadow];
    return node.is_constant() ? text("{:g}", node.constant()) : "a value of unknown sign";
  }

  std::string what(const Node& node) const {
    switch (node.kind) {
      case Kind::Unassigned: return "a register that nothing has written";
      case Kind::NotANumber:
        if (node.op == absent) return "the constant NaN";
        return text("possibly NaN, made here from {} and {}", operand(node.a), operand(node.b));
      case Kind::Unwritten: return unwritten(node);
      case Kind::Undefined: {
        const bool is_output = run.tensors[Shadows::source(node).tensor].access() == Access::Out;
        return text("{}, which {}, {}", element(node),
                    is_output ? "has not been written" : "is tagged as garbage", loaded(node));
      }
      case Kind::Constant:
        return text("the constant {:g} (a literal, or a clipped or masked element)",
                    node.constant());
      case Kind::Element: return text("{} {}, {}", element(node), tag(node), loaded(node));
      default:
        if (node.op == absent) return "a scalar or an index, with no fields";
        return text("a value {}, computed here", tag(node));
    }
  }

  /// The operand that says most about where a computed value's fields came from.
  Shadow main_operand(const Node& node) const {
    if (node.kind == Kind::Products) {
      const std::span<const Shadow> line = shadows.line(node.b);
      return *std::max_element(line.begin(), line.end(), [&](Shadow a, Shadow b) {
        return shadows[a].tag == no_fields && shadows[b].tag != no_fields;
      });
    }
    const auto fields = [&](Shadow one) {
      return std::popcount(shadows.tags.present(shadows[one].tag));
    };
    if (shadows[node.b].is_constant()) return node.a;
    return fields(node.a) > fields(node.b) || node.kind == Kind::Scale ? node.a : node.b;
  }
};

}  // namespace

void add_trail(const Run& run, const Shadows& shadows, const std::string& subject, Shadow shadow,
               std::vector<Note>& trail) {
  const Teller teller{run, shadows};
  std::string opening = subject + " is ";
  OpId told = absent;
  for (int step = 0;;) {
    const Node& node = shadows[shadow];
    const bool is_computed = node.kind > Kind::Element && node.op != absent;
    if (!is_computed || (node.op != told && step < most_steps)) {
      trail.push_back({teller.span(node.op), opening + teller.what(node)});
      std::vector<Note> hops;
      for (const Shadows::Hop* hop = shadows.hop(shadow);
           hop != nullptr && hops.size() < most_steps; hop = shadows.hop(hop->previous)) {
        hops.push_back(
            {teller.span(hop->op), text("then {} {}", hop->stored ? "stored to" : "read from",
                                        run.shared_element_name(hop->address))});
      }
      trail.insert(trail.end(), hops.rbegin(), hops.rend());
      told = node.op;
      ++step;
    }
    if (!is_computed) return;
    shadow = teller.main_operand(node);
    opening = "from ";
  }
}

Problem garbage_problem(const Run& run, const Shadows& shadows, Shadow shadow,
                        const std::string& destination) {
  Problem problem{FindingKind::Uninitialized};
  const Kind kind = shadows[shadow].kind;
  if (kind == Kind::NotANumber) {
    problem.message = "a NaN reaches " + destination;
    problem.hint =
        "`-inf - -inf` and `0 / 0` arise in a row that is wholly masked; use `pv.where` to give "
        "such rows a value";
  } else if (kind == Kind::Undefined) {
    problem.message = "garbage reaches " + destination;
    problem.hint = "only `pv.where` or a mask drops garbage: multiplying it by 0 does not";
  } else {
    problem.message = "an uninitialised value reaches " + destination;
    problem.hint = "shared memory is uninitialised in each item and in each acquired slot";
  }
  add_trail(run, shadows, "it", shadow, problem.trail);
  return problem;
}

}  // namespace pavo::sim

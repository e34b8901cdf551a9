#include "sim/check/trail.h"

#include <algorithm>
#include <tuple>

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

  /// Such as "-inf - -inf" or "x / 0".
  std::string formula(const Node& node) const {
    const auto operand = [&](Shadow shadow, float sign) {
      const Node& one = shadows[shadow];
      return one.is_constant() ? text("{:g}", sign * one.constant()) : "x";
    };
    const auto* map = run.op_as<tile::Map>(node.op);
    const bool adds = shadows[node.a].is_constant() && shadows[node.b].is_constant() &&
                      node.a != Shadows::zero && node.b != Shadows::zero;
    const Function function = map != nullptr ? map->function : adds ? Function::Add : Function::Mul;
    const std::string first = operand(node.a, 1);
    switch (function) {
      case Function::Add: return text("{} + {}", first, operand(node.b, 1));
      // Subtraction adds the negated operand.
      case Function::Sub: return text("{} - {}", first, operand(node.b, -1));
      case Function::Mul: return text("{} * {}", first, operand(node.b, 1));
      case Function::Div: return text("{} / {}", first, operand(node.b, 1));
      default: return text("{}({})", name(function), first);
    }
  }

  std::string what(const Node& node) const {
    switch (node.kind) {
      case Kind::Unassigned: return "a register that nothing has written";
      case Kind::NotANumber:
        if (node.op == absent) return "the constant NaN";
        return text("`{}`, computed here, which can be NaN", formula(node));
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
        return text("computed here {}{}", node.tag == no_fields ? "" : "with ", tag(node));
    }
  }

  /// The operand that says most about where a computed value's fields came from.
  Shadow main_operand(const Node& node, FieldMask wanted) const {
    std::vector<Shadow> operands = {node.a, node.b};
    if (node.kind == Kind::Products) {
      operands.clear();
      const std::span<const Shadow> left = shadows.line(node.b);
      const std::span<const Shadow> right = shadows.line(node.c);
      for (size_t k = 0; k < left.size(); ++k) {
        if (left[k] == Shadows::zero || right[k] == Shadows::zero) continue;
        operands.insert(operands.end(), {left[k], right[k]});
      }
      operands.push_back(node.a);
    }
    const auto interest = [&](Shadow one) {
      const FieldMask present = shadows.tags.present(shadows[one].tag);
      return std::tuple(std::popcount(present & wanted), !shadows[one].is_constant(),
                        std::popcount(present));
    };
    return *std::max_element(operands.begin(), operands.end(),
                             [&](Shadow a, Shadow b) { return interest(a) < interest(b); });
  }

  void add_hops(Shadow shadow, std::vector<Note>& trail) const {
    std::vector<Note> hops;
    for (const Shadows::Hop* hop = shadows.hop(shadow); hop != nullptr && hops.size() < most_steps;
         hop = shadows.hop(hop->previous)) {
      hops.push_back({span(hop->op), text("then {} {}", hop->stored ? "stored to" : "read from",
                                          run.shared_element_name(hop->address))});
    }
    trail.insert(trail.end(), hops.rbegin(), hops.rend());
  }
};

bool is_computed(const Node& node) { return node.kind > Kind::Element && node.op != absent; }

/// The elementwise operation whose operands first disagreed on a field that this value has mixed.
const Node* origin_of_mixing(const Shadows& shadows, Shadow shadow) {
  const FieldMask fields = shadows.tags.mixed(shadows[shadow].tag);
  const auto is_mixed = [&](Shadow x) {
    return (shadows.tags.mixed(shadows[x].tag) & fields) != 0;
  };
  while (fields != 0 && is_computed(shadows[shadow]) && shadows[shadow].kind != Kind::Products) {
    const Node& node = shadows[shadow];
    if (!is_mixed(node.a) && !is_mixed(node.b)) return &node;
    shadow = is_mixed(node.a) ? node.a : node.b;
  }
  return nullptr;
}

}  // namespace

void add_trail(const Run& run, const Shadows& shadows, const std::string& subject, Shadow shadow,
               std::vector<Note>& trail, FieldMask wanted) {
  const Teller teller{run, shadows};
  trail.push_back(
      {teller.span(shadows[shadow].op), subject + " is " + teller.what(shadows[shadow])});
  teller.add_hops(shadow, trail);
  if (!is_computed(shadows[shadow])) return;
  if (const Node* origin = origin_of_mixing(shadows, shadow)) {
    const std::string place = text("operand at line {}", run.span(origin->op).line);
    add_trail(run, shadows, "one " + place, origin->a, trail, wanted);
    add_trail(run, shadows, "the other " + place, origin->b, trail, wanted);
    return;
  }

  const int last_line = run.span(shadows[shadow].op).line;
  std::vector<int> lines;
  for (; is_computed(shadows[shadow]); shadow = teller.main_operand(shadows[shadow], wanted)) {
    const int line = run.span(shadows[shadow].op).line;
    if (line != last_line && std::find(lines.begin(), lines.end(), line) == lines.end()) {
      lines.insert(lines.begin(), line);
    }
  }
  const std::string way =
      lines.empty() ? "" : text(", by way of line{} {}", lines.size() > 1 ? "s" : "", join(lines));
  trail.push_back(
      {teller.span(shadows[shadow].op), text("from {}{}", teller.what(shadows[shadow]), way)});
  teller.add_hops(shadow, trail);
}

Problem garbage_problem(const Run& run, const Shadows& shadows, Shadow shadow,
                        const std::string& destination) {
  Problem problem{FindingKind::Uninitialized};
  const Kind kind = shadows[shadow].kind;
  if (kind == Kind::NotANumber) {
    problem.message = "a NaN reaches " + destination;
    problem.hint =
        "a row that is wholly masked gives `-inf - -inf` and `0 / 0`, and `-inf * x` needs x > 0: "
        "scale before masking, and give empty rows a value with `pv.where`";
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

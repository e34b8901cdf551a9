#include "ir/tile_print.h"

#include <array>

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::tile {
namespace {

std::string spell(const Exprs& expressions) {
  return join(expressions, ", ", [](const Expr& expr) { return pavo::to_string(expr); });
}

class ContractPrinter {
 public:
  explicit ContractPrinter(const Contract& contract) : contract_(contract) {}

  std::string print() const {
    std::string out;
    for (const Parameter& parameter : contract_.parameters) out += "  " + declare(parameter) + "\n";
    for (const Requirement& requirement : contract_.requirements) {
      out += text("  requires {}{}\n", pavo::to_string(requirement.condition),
                  loops(requirement.binders));
    }
    for (const TensorTag& tag : contract_.tags) {
      out += text("  tag {}: {}\n", element(tag.tensor, tag.indices), cases(tag.cases));
    }
    for (const Promise& promise : contract_.promises) {
      out += text("  ensures {}: {}\n", element(promise.tensor, promise.indices),
                  promise.terms ? terms(*promise.terms) : cases(promise.cases));
    }
    return out;
  }

 private:
  std::string declare(const Parameter& parameter) const {
    if (parameter.kind == Parameter::Kind::Scalar) {
      const ScalarParameter& scalar = contract_.scalars[parameter.index];
      return text("scalar {}: {}", scalar.name, name(scalar.dtype));
    }
    if (parameter.kind == Parameter::Kind::Constant) {
      const ConstantParameter& constant = contract_.constants[parameter.index];
      return text("const {} = {}", constant.name, constant.value);
    }
    constexpr std::array access = {"in", "out", "inout"};
    const TensorParameter& tensor = contract_.tensors[parameter.index];
    return text("{} {}: {}[{}]", access.at(static_cast<size_t>(tensor.access)), tensor.name,
                name(tensor.dtype), spell(tensor.shape));
  }

  std::string element(int tensor, const Exprs& indices) const {
    return text("{}[{}]", contract_.tensors[tensor].name, spell(indices));
  }

  std::string fields(const std::vector<Field>& list) const {
    return "{" +
           join(list, ", ",
                [&](const Field& field) {
                  return contract_.fields[field.id] + "=" + pavo::to_string(field.value);
                }) +
           "}";
  }

  static std::string guard(const Expr& condition) {
    return condition.is_true() ? "" : " if " + pavo::to_string(condition);
  }

  static std::string loops(const std::vector<Binder>& binders) {
    return join(binders, "", [](const Binder& binder) {
      return text(" for {} in range({})", binder.variable.name(),
                  spell({binder.start, binder.stop}));
    });
  }

  std::string cases(const std::vector<TagCase>& list) const {
    return join(list, "; ", [&](const TagCase& one) {
      if (one.kind == TagCase::Kind::Garbage) return "garbage" + guard(one.condition);
      const bool constant = one.kind == TagCase::Kind::Constant;
      return (constant ? text("{}", one.constant) : fields(one.fields)) + guard(one.condition);
    });
  }

  std::string terms(const Promise::Terms& list) const {
    constexpr std::array over = {"sum", "max", "min"};
    return text("{}{} of {}{}{}", list.inner ? "inner " : "",
                over.at(static_cast<size_t>(list.over)), fields(list.fields), loops(list.binders),
                guard(list.condition));
  }

  const Contract& contract_;
};

/// One overload an action, giving what follows the results.
struct Speller {
  const Kernel& kernel;
  const Op& op;

  static std::string use(ValueId value) { return value == absent ? "_" : text("%{}", value); }
  static std::string uses(const Values& values) { return join(values, ", ", use); }
  static std::string option(const char* label, ValueId value) {
    return value == absent ? "" : text(" {} {}", label, use(value));
  }
  std::string place(const Memory& memory) const {
    return name_of(kernel, memory) + (memory.slot == absent ? "" : "@" + use(memory.slot));
  }
  std::string place(const Elements& x) const {
    return text("{}[{}]{}", place(x.memory), uses(x.indices), option("if", x.mask));
  }
  std::string place(const Box& x) const {
    return text("{}[{}] box ({}) along ({}){}", place(x.memory), uses(x.origin), join(x.shape),
                join(x.axes),
                x.stop == absent ? "" : text(" below {} on axis {}", use(x.stop), x.sliced_axis));
  }

  std::string place(const BarrierRef& x) const {
    return text("{}[{}]", kernel.barriers[x.array].name, use(x.index));
  }

  std::string operator()(const Constant& x) const {
    return is_float(kernel.value(op.results[0]).dtype) ? text("{}", x.real) : text("{}", x.integer);
  }
  std::string operator()(const Dimension& x) const { return pavo::to_string(x.extent); }
  std::string operator()(const ScalarArgument& x) const {
    return kernel.contract.scalars[x.index].name;
  }
  std::string operator()(const Arange&) const { return "arange"; }
  std::string operator()(const ThreadId&) const { return "thread_id"; }
  std::string operator()(const Map& x) const {
    return text("{} {}", name(x.function), uses(x.operands));
  }
  std::string operator()(const Rearrange& x) const {
    return text("{}[{}]", use(x.operand), join(x.axes, ", ", [](const Rearrange::Axis& axis) {
                  if (axis.from == absent) return text("{}", axis.offset);
                  return text("axis{}{}", axis.from,
                              axis.offset == 0 ? "" : text(" + {}", axis.offset));
                }));
  }
  std::string operator()(const Reduce& x) const {
    return text("reduce {} {} axis {}", name(x.function), use(x.operand), x.axis);
  }
  std::string operator()(const Scan& x) const {
    return text("scan {} {} axis {}", name(x.function), use(x.operand), x.axis);
  }
  std::string operator()(const Mma&) const { return "mma " + uses(operands(op)); }
  std::string operator()(const Load& x) const {
    return "load " + place(x.source) + option("else", x.other);
  }
  std::string operator()(const Store& x) const {
    return text("store {} to {}", use(x.value), place(x.target));
  }
  std::string operator()(const Atomic& x) const {
    return text("atomic {} {} to {}", name(x.function), use(x.value), place(x.target));
  }
  std::string operator()(const CopyAsync& x) const {
    return text("copy_async {} to {}", place(x.source), place(x.target));
  }
  std::string operator()(const Hint& x) const {
    return text("hint {} {}", Hint::names[static_cast<size_t>(x.kind)], x.count);
  }
  std::string operator()(const CopyCommit&) const { return "copy_commit"; }
  std::string operator()(const CopyWait& x) const { return text("copy_wait {}", x.pending); }
  std::string operator()(const TmaLoad& x) const {
    return text("tma_load {} to {}{}{}{}", place(x.source), place(x.target),
                x.barrier.array == absent ? "" : " signalling " + place(x.barrier),
                x.multicast == absent ? "" : text(" multicast {}", x.multicast),
                x.streaming ? " streaming" : "");
  }
  std::string operator()(const TmaStore& x) const {
    return text("tma_store {} to {}", place(x.source), place(x.target));
  }
  std::string operator()(const TmaStoreWait& x) const {
    return text("tma_store_wait {}", x.pending);
  }
  std::string operator()(const Wgmma& x) const {
    const auto* box = std::get_if<Box>(&x.left);
    return text("wgmma {}, {}{}", box != nullptr ? place(*box) : use(std::get<ValueId>(x.left)),
                place(x.right), option("onto", x.accumulator));
  }
  std::string operator()(const WgmmaWait& x) const { return text("wgmma_wait {}", x.pending); }
  std::string operator()(const Sync&) const { return "sync"; }
  std::string operator()(const PipeCall& x) const {
    return text("{} {}", name(x.action), kernel.pipes[x.pipe].name);
  }
  std::string operator()(const BarrierCall& x) const {
    return text("{} {}{}{}", x.waits ? "wait" : "arrive", place(x.barrier),
                option("parity", x.parity),
                x.bytes == 0 ? "" : text(" expecting {} bytes", x.bytes));
  }
  std::string operator()(const Shuffle& x) const {
    return text("shuffle {} xor {}", use(x.operand), x.mask);
  }
  std::string operator()(const Search& x) const {
    return text("search {} for {}{}", kernel.contract.tensors[x.tensor].name, use(x.position),
                x.size == 0 ? "" : text(" in tiles of {}", x.size));
  }
  std::string operator()(const Skip& x) const { return "skip if " + use(x.condition); }
  std::string operator()(const For& x) const {
    return text("for range({}){}", uses({x.start, x.stop, x.step}),
                x.initial.empty() ? "" : " from " + uses(x.initial));
  }
  std::string operator()(const If& x) const { return "if " + use(x.condition); }
  std::string operator()(const Grid& x) const {
    constexpr std::array schedule = {"", " persistent", " dynamic"};
    return text("grid ({}) cluster ({}) group {}{}", spell(x.extents), join(x.cluster),
                to_string(x.group), schedule.at(static_cast<size_t>(x.schedule)));
  }
  std::string operator()(const Role& x) const {
    return text("role {} warps {} copies {} registers {}{}", x.name, x.warps, x.copies, x.registers,
                x.alternate ? " alternate" : "");
  }
  std::string operator()(const Require& x) const {
    const std::string claim = x.reason == Require::Reason::NonZero
                                  ? use(x.value) + " != 0"
                                  : text("{} <= {} < {}", use(x.low), use(x.value), use(x.high));
    return text("require {}{}  # {}", claim, option("if", x.mask), x.subject);
  }
  std::string operator()(const AssertTags& x) const {
    return text("assert_tags {} on {}", pavo::to_string(x.predicate), uses(operands(op)));
  }
  std::string operator()(const Print& x) const {
    return text("print \"{}\" {}", x.label, uses(x.values));
  }
};

std::string declare(const Kernel& kernel, const Values& values) {
  return join(values, ", ", [&](ValueId id) {
    const Value& value = kernel.value(id);
    return text("%{}{}: {}{}{}", id, value.name.empty() ? "" : " " + value.name, name(value.dtype),
                value.shape.empty() ? "" : "[" + join(value.shape) + "]",
                value.per_thread ? " per thread" : "");
  });
}

void print_region(const Kernel& kernel, const Region& region, int depth, std::string& out) {
  const std::string indent(static_cast<size_t>(depth) * 2, ' ');
  for (const OpId id : region.ops) {
    const Op& op = kernel.op(id);
    out += indent + (op.results.empty() ? "" : declare(kernel, op.results) + " = ");
    out += std::visit(Speller{kernel, op}, op.action);
    for (const Region& inner : op.regions) {
      out += inner.arguments.empty() ? " {\n"
                                     : text(" with {} {{\n", declare(kernel, inner.arguments));
      print_region(kernel, inner, depth + 1, out);
      out += indent + "}";
    }
    out += "\n";
  }
  if (!region.yields.empty()) out += text("{}yield {}\n", indent, Speller::uses(region.yields));
}

}  // namespace

std::string to_string(const Kernel& kernel) {
  std::string out = text("kernel {}, {} warps\n", kernel.name, kernel.warps);
  out += ContractPrinter(kernel.contract).print();
  for (const Pipe& pipe : kernel.pipes)
    out += text("  pipe {}: {} stages\n", pipe.name, pipe.stages);
  for (const Buffer& buffer : kernel.buffers) {
    out += text("  shared {}: {}[{}] swizzle {}\n", buffer.name, name(buffer.dtype),
                join(buffer.shape), buffer.swizzle);
  }
  out += "{\n";
  print_region(kernel, kernel.body, 1, out);
  return out + "}\n";
}

}  // namespace pavo::tile

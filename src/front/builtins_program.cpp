// What only a program can use: launches, scratch tensors and `pv.group_by`.
#include <algorithm>

#include "base/text.h"
#include "front/builtins.h"
#include "front/claims.h"
#include "front/scratch.h"
#include "front/views.h"
#include "ir/grouping.h"

namespace pavo::front {
namespace {

ProgramReading& program_of(const Call& call, std::string_view builtin) {
  if (!call.builder.program) {
    call.builder.fail(text("pv.{} can be used only in a program", builtin),
                      "write @pv.program in place of @pv.kernel, and put each grid loop under "
                      "`with pv.launch(name):`");
  }
  return *call.builder.program;
}

/// An integer that is known before anything is launched, and that the proof can take as a shape.
Expr size_argument(const Call& call, std::string_view name, const Object& given) {
  const auto* size = given.as<Integer>();
  const Exprs& dims = call.builder.kernel.contract.dims;
  const auto is_dim = [&](const Expr& variable) { return std::ranges::count(dims, variable) > 0; };
  if (size != nullptr && literal(given).value_or(1) >= 1) {
    call.builder.check_dims(size->value);
    if (std::ranges::all_of(collect(size->value, Expr::Kind::Variable), is_dim)) return size->value;
  }
  call.fail(name, text("{} cannot be a size here", call.builder.describe(given)),
            "use the program's dims, positive integers, and arithmetic on them");
}

Object launch(const Call& call) {
  program_of(call, "launch");
  return LaunchBlock{call.string("name"),
                     call.has("warps") ? std::optional(call.constant("warps", 1)) : std::nullopt};
}

Object scratch(const Call& call) {
  ProgramReading& program = program_of(call, "scratch");
  require_top_level(call.builder);
  Exprs shape;
  for (const Object& extent : call.items("shape")) {
    shape.push_back(size_argument(call, "shape", extent));
  }
  if (shape.empty()) call.fail("shape", "a tensor has at least one axis", "give it the shape (1,)");
  const int index = declare_scratch(call.builder, "scratch", call.dtype("dtype"), shape);
  program.nameless.insert(index);
  return whole_view(call.builder, {tile::Space::Global, index});
}

int keys_of(const Call& call) {
  const Object given = call["keys"];
  const auto* view = given.as<View>();
  if (view != nullptr && view->memory.space == tile::Space::Global && is_whole(*view)) {
    const TensorParameter& keys = call.builder.kernel.contract.tensors[view->memory.index];
    const bool fits = keys.dtype == DType::I32 || keys.dtype == DType::I64;
    if (fits && (keys.shape.size() == 2 || keys.shape.size() == 3)) return view->memory.index;
  }
  call.fail("keys", "the keys must be a whole tensor of i32 or i64, with two or three axes",
            "declare a vector of keys as pv.In[pv.i32, N, 1]");
}

/// Declares the dim for the number of tiles. Each group wastes less than one.
Expr declare_tiles(Builder& builder, const Grouping& grouping) {
  Contract& contract = builder.kernel.contract;
  const Expr entries = entry_count(contract, grouping);
  const Expr most = min(entries, (entries + grouping.count * (grouping.pad - 1)) / grouping.pad);
  Expr tiles = Expr::variable(unused_name(builder, "group_tiles"), {1, largest_dim});
  contract.dims.push_back(tiles);
  contract.derived_dims.push_back({tiles, max(most, 1)});
  for (const Expr& count : {tiles * grouping.pad, grouping.count}) {
    contract.requirements.push_back(
        {builder.span, to_string(count) + " < 2**31", {}, count <= largest_dim});
  }
  return tiles;
}

/// The launches of `pv.group_by`, in the kernel language.
Object counting_sort(Interpreter& interpreter) {
  static const KernelFile file("<pv.group_by>",
#include "front/counting_sort.inc"
  );
  syntax::Expression name{.kind = syntax::Expression::Kind::Name};
  name.text = "counting_sort";
  return interpreter.evaluate_constant(file, name);
}

Object group_by(const Call& call) {
  Builder& builder = call.builder;
  ProgramReading& program = program_of(call, "group_by");
  require_top_level(builder);
  Grouping grouping{builder.span, size_argument(call, "count", call["count"]),
                    call.constant("pad", 1, 1), keys_of(call)};
  program.nameless.erase(grouping.keys);
  const Expr tiles = declare_tiles(builder, grouping);

  const Exprs key_shape = builder.kernel.contract.tensors[grouping.keys].shape;
  Groups groups{{{"tiles", Integer{tiles}}}};
  const auto declare = [&](const std::string& member, const Exprs& extents) {
    Exprs shape(key_shape.begin(), key_shape.end() - 2);
    shape.insert(shape.end(), extents.begin(), extents.end());
    const int index = declare_scratch(builder, "groups_" + member, DType::I32, shape);
    groups.members[member] = whole_view(builder, {tile::Space::Global, index});
    return index;
  };
  grouping.place = declare("place", {key_shape.end() - 2, key_shape.end()});
  grouping.row = declare("row", {tiles * grouping.pad});
  grouping.column = declare("column", {tiles * grouping.pad});
  grouping.group = declare("group", {tiles});
  grouping.size = declare("size", {tiles});
  grouping.first = declare("first", {grouping.count + 1});
  builder.kernel.contract.groupings.push_back(grouping);

  const Override source(program.builtin, "pv.group_by");
  const Arguments arguments = {
      {"", call["keys"]}, {"", Integer{grouping.count}}, {"", Integer{grouping.pad}}, {"", groups}};
  const auto caller = std::make_shared<Span>(builder.span);
  call.interpreter.inline_call(*counting_sort(call.interpreter).as<Closure>(), arguments, caller);
  return groups;
}

constexpr Builtin table[] = {
    {Owner::Pavo, "launch", "name, warps=", launch},
    {Owner::Pavo, "scratch", "dtype, shape", scratch},
    {Owner::Pavo, "group_by", "keys, count, pad=", group_by},
};

}  // namespace

std::span<const Builtin> program_builtins() { return table; }

}  // namespace pavo::front

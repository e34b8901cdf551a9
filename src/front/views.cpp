#include "front/views.h"

#include <algorithm>

#include "front/arithmetic.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using Reason = tile::Require::Reason;

/// Whether an integer is plainly within [low, high].
bool known_between(const Object& value, const Expr& low, const std::optional<Expr>& high) {
  const auto* integer = value.as<Integer>();
  return integer != nullptr && (low <= integer->value).is_true() &&
         (!high || (integer->value <= *high).is_true());
}

void require_broadcasts(const Builder& builder, const Object& part, const Shape& whole,
                        std::string_view what) {
  const Shape shape = number_form(builder, part).shape;
  if (shape.size() <= whole.size() &&
      std::equal(shape.rbegin(), shape.rend(), whole.rbegin(),
                 [](int64_t extent, int64_t full) { return extent == 1 || extent == full; })) {
    return;
  }
  builder.fail(text("the {} has shape {}, but the elements in memory have shape {}", what,
                    spell(shape), spell(whole)),
               text("the {} must have that shape, or broadcast to it", what));
}

Object both(Builder& builder, const Object& a, const Object& b) {
  if (a.is_none() || literal(a) == 1) return b;
  if (b.is_none() || literal(b) == 1) return a;
  return elementwise(builder, Function::And, {a, b});
}

ValueId mask_value(Builder& builder, const Object& mask, size_t rank) {
  if (mask.is_none() || literal(mask) == 1) return absent;
  return with_rank(builder, value_as(builder, mask, DType::Bool), rank);
}

Object clip_mask(Builder& builder, const View& view, const Objects& indices) {
  Object all;
  for (const View::Clip& clip : view.clips) {
    const Object& index = indices[clip.along];
    const Object above = clip.low.is_none()
                             ? Object()
                             : elementwise(builder, Function::LessEqual, {clip.low, index});
    const Object below = elementwise(builder, Function::Less, {index, clip.high});
    all = both(builder, all, both(builder, above, below));
  }
  return all;
}

/// The axis on which a box is clipped short of its tensor's edge, if any.
int sliced_axis(const Builder& builder, const View& view) {
  // The hardware has five axes, and a slice takes two of them.
  constexpr size_t highest_rank = 3;
  int axis = absent;
  for (const View::Clip& clip : view.clips) {
    if (clip.at_tensor_edge) continue;
    if ((axis != absent && axis != clip.along) || clip.along + 1 == view.origin.size() ||
        view.origin.size() > highest_rank) {
      builder.fail(
          "this box may cross the edge of a smaller view, which TMA cannot clip to",
          text("TMA can slice one axis, other than the last, of a tensor of up to {} axes; "
               "otherwise take the box directly from the tensor",
               highest_rank));
    }
    axis = clip.along;
  }
  return axis;
}

/// Where the box is clipped on its sliced axis. TMA can clip only at that end.
ValueId stop_of(Builder& builder, const View& view, int axis) {
  Object stop;
  for (const View::Clip& clip : view.clips) {
    if (clip.along != axis) continue;
    stop = stop.is_none() ? clip.high : elementwise(builder, Function::Min, {stop, clip.high});
    if (clip.low.is_none()) continue;
    require(builder, Reason::InBounds,
            text("the start of this TMA box in a slice of {}", quoted_name(builder, view.memory)),
            elementwise(builder, Function::Sub, {view.origin[axis], clip.low}), {Integer{0}});
  }
  return value_as(builder, stop, DType::Index);
}

}  // namespace

View whole_view(const Builder& builder, const tile::Memory& memory) {
  View view{memory};
  for (const Expr& extent : tile::shape_of(builder.kernel, memory)) {
    view.axes.push_back({static_cast<int>(view.axes.size()), extent});
    view.origin.emplace_back(Integer{0});
  }
  return view;
}

bool is_whole(const View& view) {
  for (size_t i = 0; i < view.axes.size(); ++i) {
    if (!view.axes[i].whole || view.axes[i].along != i) return false;
  }
  return view.axes.size() == view.origin.size();
}

View box_of(Builder& builder, const View& view, const Objects& origin, const Shape& shape) {
  if (origin.size() != view.axes.size() || shape.size() != view.axes.size()) {
    builder.fail(text("this box has {} coordinates and {} extents, but is taken from {}",
                      origin.size(), shape.size(), builder.describe(view)),
                 "give one of each for every axis, or drop axes first, as in t[b, :, h]");
  }
  View box = view;
  for (size_t i = 0; i < origin.size(); ++i) {
    require_integer_scalar(builder, origin[i], "a box's coordinate");
    const View::Axis& axis = view.axes[i];
    const Object& base = view.origin[axis.along];
    const Expr last_origin = axis.extent - shape[i];
    const bool is_ragged = !axis.length.is_none();
    if (view.memory.space == tile::Space::Shared) {
      require(builder, Reason::InBounds,
              text("the start of this box on axis {} of {}", axis.along,
                   quoted_name(builder, view.memory)),
              origin[i], {Integer{0}, offset(builder, length_of(axis), Integer{1 - shape[i]})});
    } else if (is_ragged || !known_between(origin[i], 0, last_origin)) {
      box.clips.push_back({axis.along, known_between(origin[i], 0, {}) ? Object() : base,
                           offset(builder, base, length_of(axis)), axis.whole});
    }
    box.origin[axis.along] = offset(builder, base, origin[i]);
    box.axes[i] = {axis.along, shape[i],
                   axis.whole && last_origin.is(0) && literal(origin[i]) == 0};
  }
  return box;
}

Object offset(Builder& builder, const Object& origin, const Object& by) {
  if (literal(origin) == 0) return by;
  if (literal(by) == 0) return origin;
  return elementwise(builder, Function::Add, {origin, by});
}

Object coordinate(Builder& builder, int64_t extent, size_t axis, size_t rank) {
  const ValueId line = builder.emit_value(tile::Arange{}, DType::Index, {extent});
  if (rank == 1) return Tile{line};
  Shape shape(rank, 1);
  shape[axis] = extent;
  return Tile{
      builder.emit_value(tile::Rearrange{line, {{static_cast<int>(axis)}}}, DType::Index, shape)};
}

Object length_of(const View::Axis& axis) {
  return axis.length.is_none() ? Object(Integer{axis.extent}) : axis.length;
}

int64_t static_extent(const Builder& builder, const View& view, const View::Axis& axis) {
  if (const std::optional<int64_t> extent = literal(length_of(axis))) return *extent;
  builder.fail(text("a tile's shape must be constant, but this is {}", builder.describe(view)),
               "take a box of it with .tile(origin, shape), or index it with pv.arange");
}

void require_inside(Builder& builder, const View& view, const View::Axis& axis, const Object& index,
                    ValueId mask) {
  require(builder, Reason::InBounds,
          text("the index on axis {} of {}{}", axis.along, axis.whole ? "" : "this part of ",
               quoted_name(builder, view.memory)),
          index, {Integer{0}, length_of(axis)}, mask);
}

const View& view_of(const Builder& builder, const Object& place) {
  if (const auto* view = place.as<View>()) return *view;
  if (const auto* gather = place.as<Gather>()) return gather->view;
  builder.fail(
      text("expected a part of a tensor or buffer, but this is {}", builder.describe(place)),
      place.as<Slot>() != nullptr ? "name one of the slot's buffers, as in slot.a"
                                  : "write the place itself here, as in t[rows, cols] or "
                                    "t.tile(origin, shape); destinations come first");
}

Form place_form(const Builder& builder, const Object& place) {
  const View& view = view_of(builder, place);
  Form form{tile::dtype_of(builder.kernel, view.memory)};
  if (const auto* gather = place.as<Gather>()) return {form.dtype, gather->shape};
  for (const View::Axis& axis : view.axes) form.shape.push_back(static_extent(builder, view, axis));
  return form;
}

std::string quoted_name(const Builder& builder, const tile::Memory& memory) {
  const std::string& name = tile::name_of(builder.kernel, memory);
  return name.empty() ? "the buffer" : text("`{}`", name);
}

void require_writable(const Builder& builder, const tile::Memory& memory) {
  if (memory.space == tile::Space::Shared) return;
  if (builder.kernel.contract.tensors[memory.index].access != Access::In) return;
  builder.fail(text("{} is an input, and cannot be written", quoted_name(builder, memory)),
               "declare it as pv.Out or pv.InOut");
}

tile::Elements elements_of(Builder& builder, const Object& place, const Object& mask) {
  const View& view = view_of(builder, place);
  const Shape shape = place_form(builder, place).shape;
  if (!mask.is_none()) {
    if (number_form(builder, mask).dtype != DType::Bool) {
      builder.fail(text("a mask must be a bool, but this is {}", builder.describe(mask)),
                   "compare it with something; `&` binds tighter than `<`, so use brackets");
    }
    require_broadcasts(builder, mask, shape, "mask");
  }
  const auto* gather = place.as<Gather>();
  Objects indices = view.origin;
  for (size_t i = 0; i < view.axes.size(); ++i) {
    const View::Axis& axis = view.axes[i];
    const Object index =
        gather != nullptr ? gather->indices[i] : coordinate(builder, shape[i], i, shape.size());
    if (gather != nullptr && !axis.whole) {
      require_inside(builder, view, axis, index, mask_value(builder, mask, shape.size()));
    }
    indices[axis.along] = offset(builder, indices[axis.along], index);
  }
  tile::Elements elements{view.memory};
  for (const Object& index : indices) {
    elements.indices.push_back(
        with_rank(builder, value_as(builder, index, DType::Index), shape.size()));
  }
  elements.mask =
      mask_value(builder, both(builder, clip_mask(builder, view, indices), mask), shape.size());
  return elements;
}

tile::Box hardware_box(Builder& builder, const Object& place) {
  const View& view = view_of(builder, place);
  if (place.as<Gather>() != nullptr) {
    builder.fail("this instruction takes a box, not single or gathered elements",
                 "take one with .tile(origin, shape)");
  }
  tile::Box box{view.memory, {}, {}, place_form(builder, place).shape};
  for (const Object& origin : view.origin) {
    box.origin.push_back(value_as(builder, origin, DType::Index));
  }
  for (const View::Axis& axis : view.axes) box.axes.push_back(axis.along);
  box.sliced_axis = sliced_axis(builder, view);
  if (box.sliced_axis != absent) box.stop = stop_of(builder, view, box.sliced_axis);
  return box;
}

Object load(Builder& builder, const Object& source, const Object& mask, const Object& other) {
  Object place = source;
  // A gather's mask broadcasts with its indices.
  if (const auto* gather = source.as<Gather>(); gather && !mask.is_none()) {
    place = Gather{gather->view, gather->indices,
                   broadcast_shapes(builder, gather->shape, number_form(builder, mask).shape)};
  }
  const Form form = place_form(builder, place);
  tile::Load op{elements_of(builder, place, mask)};
  if (!other.is_none()) {
    require_broadcasts(builder, other, form.shape, "fill value");
    const ValueId fill = convert_implicitly(builder, other, form.dtype, absent,
                                            quoted_name(builder, op.source.memory));
    op.other = with_rank(builder, fill, form.shape.size());
  }
  return Tile{builder.emit_value(op, form.dtype, form.shape)};
}

tile::Store store_operands(Builder& builder, const Object& place, const Object& value,
                           const Object& mask) {
  const Form form = place_form(builder, place);
  require_writable(builder, view_of(builder, place).memory);
  require_broadcasts(builder, value, form.shape, "value");
  const tile::Elements target = elements_of(builder, place, mask);
  const ValueId converted = convert_implicitly(builder, value, form.dtype, target.mask,
                                               quoted_name(builder, target.memory));
  return {target, with_rank(builder, converted, form.shape.size()), form.shape};
}

}  // namespace pavo::front

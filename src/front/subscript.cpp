#include "front/subscript.h"

#include <algorithm>

#include "front/arithmetic.h"
#include "front/views.h"

namespace pavo::front {
namespace {

constexpr const char* unroll_hint =
    "a `range` loop runs on the device; loop with pv.static_range to make its variable a constant";

struct Stretch {
  int64_t start = 0;
  int64_t length = 0;
};

bool is_full(const Slice& slice) { return slice.start.is_none() && slice.stop.is_none(); }

int64_t static_position(const Builder& builder, const Object& index, int64_t extent) {
  if (!literal(index)) {
    builder.fail(text("this index must be a constant, but is {}", builder.describe(index)),
                 unroll_hint);
  }
  return *literal(index) < 0 ? *literal(index) + extent : *literal(index);
}

int64_t static_index(const Builder& builder, const Object& index, int64_t extent) {
  const int64_t position = static_position(builder, index, extent);
  if (position < 0 || position >= extent) {
    builder.fail(text("the index {} is outside a length of {}", *literal(index), extent),
                 text("indices run from 0 to {}", extent - 1));
  }
  return position;
}

Stretch static_stretch(const Builder& builder, const Slice& slice, int64_t extent) {
  const int64_t start = slice.start.is_none() ? 0 : static_position(builder, slice.start, extent);
  const int64_t stop = slice.stop.is_none() ? extent : static_position(builder, slice.stop, extent);
  if (start < 0 || start >= stop || stop > extent) {
    builder.fail(text("the slice {}:{} is empty or outside an axis of {}", start, stop, extent),
                 text("keep 0 <= start < stop <= {}", extent));
  }
  return {start, stop - start};
}

/// The entries of a subscript, with `:` for each axis that `...` or the end leaves out.
Objects entries_of(const Builder& builder, const Object& object, const Object& index, size_t rank) {
  Objects entries = index.as<Tuple>() != nullptr ? index.as<Tuple>()->items : Objects{index};
  const auto is_gap = [](const Object& entry) { return entry.as<Ellipsis>() != nullptr; };
  auto gap = std::find_if(entries.begin(), entries.end(), is_gap);
  if (gap != entries.end()) gap = entries.erase(gap);
  const size_t used = entries.size() - std::count_if(entries.begin(), entries.end(),
                                                     [](const Object& x) { return x.is_none(); });
  if (used > rank) {
    builder.fail(text("{} indices are too many for {}", used, builder.describe(object)),
                 "give at most one index for each axis");
  }
  entries.insert(gap, rank - used, Slice{});
  return entries;
}

Object tuple_item(const Builder& builder, const Objects& items, const Object& index) {
  const auto size = static_cast<int64_t>(items.size());
  const auto* slice = index.as<Slice>();
  if (slice == nullptr) return items[static_index(builder, index, size)];
  const auto bound = [&](const Object& given, int64_t otherwise) {
    return given.is_none() ? otherwise
                           : std::clamp<int64_t>(static_position(builder, given, size), 0, size);
  };
  const int64_t start = bound(slice->start, 0);
  return Tuple{{items.begin() + start, items.begin() + std::max(start, bound(slice->stop, size))}};
}

Object tile_part(Builder& builder, const Object& object, const Object& index) {
  const ValueId value = object.as<Tile>()->id;
  const Shape source = builder.shape(value);
  tile::Rearrange rearrange{value};
  Shape shape;
  for (const Object& entry : entries_of(builder, object, index, source.size())) {
    if (entry.is_none()) {
      shape.push_back(1);
      continue;
    }
    const int64_t extent = source[rearrange.axes.size()];
    if (const auto* slice = entry.as<Slice>()) {
      const Stretch stretch = static_stretch(builder, *slice, extent);
      rearrange.axes.push_back({static_cast<int>(shape.size()), stretch.start});
      shape.push_back(stretch.length);
    } else {
      rearrange.axes.push_back({absent, static_index(builder, entry, extent)});
    }
  }
  return Tile{builder.emit_value(rearrange, builder.dtype(value), shape)};
}

void check_index(const Builder& builder, const Object& entry) {
  const std::optional<Form> form = form_of(builder, entry);
  if (form && is_integer(form->dtype)) return;
  builder.fail(text("an index must be an integer, but this is {}", builder.describe(entry)),
               entry.is_none()              ? "load first, then add the axis to the tile"
               : !form                      ? "index with integers, integer tiles and `:`"
               : form->dtype == DType::Bool ? "pass a mask as `mask=` to pv.load or pv.store"
                                            : "`/` gives a float; divide with `//`");
}

/// A slice whose bounds or axis are not constant. It may be empty.
void narrow_at_run_time(Builder& builder, View& view, View::Axis& axis, const Slice& slice) {
  const Object whole = length_of(axis);
  const auto bound = [&](const Object& given, const Object& otherwise) {
    if (given.is_none()) return otherwise;
    require_integer_scalar(builder, given, "a slice's bound");
    return literal(given).value_or(0) < 0 ? offset(builder, whole, given) : given;
  };
  const Object start = bound(slice.start, Integer{0});
  const Object stop = bound(slice.stop, whole);
  for (const auto& [end, value, most] : {std::tuple{"end", stop, whole}, {"start", start, stop}}) {
    require(builder, tile::Require::Reason::InBounds,
            text("the {} of this slice of {}", end, quoted_name(builder, view.memory)), value,
            {Integer{0}, offset(builder, most, Integer{1})});
  }
  view.origin[axis.along] = offset(builder, view.origin[axis.along], start);
  axis.whole = false;
  axis.length = elementwise(builder, Function::Sub, {stop, start});
  if (const auto* known = axis.length.as<Integer>()) {
    if (literal(axis.length).value_or(1) < 1) {
      builder.fail("this slice is always empty", "make it end after it starts");
    }
    axis.extent = known->value;
    axis.length = {};
  }
}

/// Applies a slice to `axis`, which belongs to `view`.
void narrow(Builder& builder, View& view, View::Axis& axis, const Slice& slice) {
  if (is_full(slice)) return;
  const auto is_static = [](const Object& bound) { return bound.is_none() || literal(bound); };
  if (!literal(length_of(axis)) || !is_static(slice.start) || !is_static(slice.stop)) {
    return narrow_at_run_time(builder, view, axis, slice);
  }
  const Stretch stretch = static_stretch(builder, slice, axis.extent.value());
  view.origin[axis.along] = offset(builder, view.origin[axis.along], Integer{stretch.start});
  axis.whole = axis.whole && axis.extent.is(stretch.length);
  axis.extent = stretch.length;
}

Object smaller_view(Builder& builder, View view, const Objects& entries) {
  const std::vector<View::Axis> axes = std::exchange(view.axes, {});
  for (size_t i = 0; i < axes.size(); ++i) {
    if (entries[i].as<Slice>() != nullptr) {
      view.axes.push_back(axes[i]);
      continue;
    }
    require_inside(builder, view, axes[i], entries[i], absent);
    view.origin[axes[i].along] = offset(builder, view.origin[axes[i].along], entries[i]);
  }
  return view;
}

/// As in NumPy, the axes of adjacent indices take their place among the sliced ones.
Object gather(Builder& builder, const View& view, const Objects& entries) {
  const auto is_index = [](const Object& entry) { return entry.as<Slice>() == nullptr; };
  const size_t first = std::find_if(entries.begin(), entries.end(), is_index) - entries.begin();
  const size_t end = entries.rend() - std::find_if(entries.rbegin(), entries.rend(), is_index);
  Shape indexed;
  for (size_t i = first; i < end; ++i) {
    if (!is_index(entries[i])) {
      builder.fail("a `:` cannot stand between the indices of a gather",
                   "take the view first, as in t[b, :, h][rows], or index with pv.arange");
    }
    indexed = broadcast_shapes(builder, indexed, number_form(builder, entries[i]).shape);
  }
  const size_t trailing = entries.size() - end;
  const size_t rank = first + indexed.size() + trailing;
  Gather result{view};
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == first) result.shape.insert(result.shape.end(), indexed.begin(), indexed.end());
    if (!is_index(entries[i])) {
      const int64_t extent = static_extent(builder, view, view.axes[i]);
      result.indices.push_back(coordinate(builder, extent, result.shape.size(), rank));
      result.shape.push_back(extent);
    } else if (trailing == 0 || number_form(builder, entries[i]).shape.empty()) {
      result.indices.push_back(entries[i]);
    } else {
      Objects widen(1 + trailing);
      widen[0] = Ellipsis{};
      result.indices.push_back(tile_part(builder, entries[i], Tuple{widen}));
    }
  }
  return result;
}

Object view_part(Builder& builder, const Object& object, const Object& index) {
  View view = *object.as<View>();
  const Objects entries = entries_of(builder, object, index, view.axes.size());
  bool has_slices = false;
  bool has_tiles = false;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (const auto* slice = entries[i].as<Slice>()) {
      narrow(builder, view, view.axes[i], *slice);
      has_slices = true;
    } else {
      check_index(builder, entries[i]);
      has_tiles = has_tiles || !number_form(builder, entries[i]).shape.empty();
    }
  }
  return has_slices && !has_tiles ? smaller_view(builder, view, entries)
                                  : gather(builder, view, entries);
}

Object one_barrier(Builder& builder, const Barriers& barriers, const Object& index) {
  require_integer_scalar(builder, index, "a barrier's index");
  require(builder, tile::Require::Reason::InBounds, "the barrier's index", index,
          {Integer{0}, Integer{builder.kernel.barriers[barriers.array].length}});
  return Barrier{{barriers.array, value_as(builder, index, DType::Index)}};
}

}  // namespace

Object subscript(Builder& builder, const Object& object, const Object& index) {
  if (const auto* tuple = object.as<Tuple>()) return tuple_item(builder, tuple->items, index);
  if (object.as<Tile>() != nullptr) return tile_part(builder, object, index);
  if (object.as<View>() != nullptr) return view_part(builder, object, index);
  if (const auto* barriers = object.as<Barriers>()) return one_barrier(builder, *barriers, index);
  if (const auto* annotation = object.as<Annotation>(); annotation && annotation->items.empty()) {
    return Annotation{annotation->access,
                      index.as<Tuple>() != nullptr ? index.as<Tuple>()->items : Objects{index}};
  }
  builder.fail(text("{} cannot be indexed", builder.describe(object)),
               object.as<Gather>() != nullptr ? "read it with pv.load(...), then index the tile"
                                              : "only tensors, buffers, tiles and tuples can");
}

Object transposed(Builder& builder, const Object& object) {
  if (const auto* view = object.as<View>(); view && view->axes.size() == 2) {
    View result = *view;
    std::swap(result.axes[0], result.axes[1]);
    return result;
  }
  const auto* value = object.as<Tile>();
  if (value == nullptr || builder.shape(value->id).size() != 2) {
    builder.fail(text("`.T` needs two axes, but this is {}", builder.describe(object)),
                 "make a column with [:, None], or drop an axis with an index");
  }
  const Shape shape = builder.shape(value->id);
  return Tile{builder.emit_value(tile::Rearrange{value->id, {{1}, {0}}}, builder.dtype(value->id),
                                 {shape[1], shape[0]})};
}

}  // namespace pavo::front

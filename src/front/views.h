// Views of tensors and buffers, and how they dissolve into the IR's Elements and Boxes.
//
// A *place* is a View of constant shape, or a Gather.
#pragma once

#include <string>

#include "front/numbers.h"

namespace pavo::front {

View whole_view(const Builder& builder, const tile::Memory& memory);
/// Whether the view is all of its memory, with the axes in order.
bool is_whole(const View& view);
/// `view.tile(origin, shape)`.
View box_of(Builder& builder, const View& view, const Objects& origin, const Shape& shape);

/// origin + by, with no operation if either is 0.
Object offset(Builder& builder, const Object& origin, const Object& by);
/// 0, 1, ... along one axis of a tile whose other axes have extent 1.
Object coordinate(Builder& builder, int64_t extent, size_t axis, size_t rank);
Object length_of(const View::Axis& axis);
int64_t static_extent(const Builder& builder, const View& view, const View::Axis& axis);
void require_inside(Builder& builder, const View& view, const View::Axis& axis, const Object& index,
                    ValueId mask);

/// The view that a place is taken from. Fails for any other object.
const View& view_of(const Builder& builder, const Object& place);
Form place_form(const Builder& builder, const Object& place);
/// "`x`", for messages.
std::string quoted_name(const Builder& builder, const tile::Memory& memory);
void require_writable(const Builder& builder, const tile::Memory& memory);

/// `mask` is None or a bool that broadcasts to the place.
tile::Elements elements_of(Builder& builder, const Object& place, const Object& mask);
/// Fails for a Gather, and for a view that is clipped in a way that TMA cannot follow.
tile::Box hardware_box(Builder& builder, const Object& place);

Object load(Builder& builder, const Object& source, const Object& mask = {},
            const Object& other = {});
/// The operands of a store or an atomic.
tile::Store store_operands(Builder& builder, const Object& place, const Object& value,
                           const Object& mask = {});

}  // namespace pavo::front

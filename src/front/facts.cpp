#include "front/facts.h"

#include "front/arithmetic.h"
#include "front/builtins.h"
#include "front/views.h"
#include "ir/tile_queries.h"

namespace pavo::front {

void Facts::record(std::string_view source, Fact fact) {
  const auto [entry, is_new] = facts_.try_emplace({source.data(), source.size()}, fact);
  if (is_new) return;
  if (entry->second.constant != fact.constant) fact.constant.reset();
  entry->second = std::move(fact);
}

const Fact* Facts::find(std::string_view source) const {
  const auto found = facts_.find({source.data(), source.size()});
  return found == facts_.end() ? nullptr : &found->second;
}

Fact fact_about(const Builder& builder, const Object& object) {
  if (object.is_none()) return {Fact::Kind::None};
  if (const auto* function = object.as<BuiltinFunction>()) {
    if (function->builtin->owner != Owner::Pavo) return {};
    return {.kind = Fact::Kind::PavoName, .name = std::string(function->builtin->name)};
  }
  if (const std::optional<Form> form = form_of(builder, object)) {
    Fact fact{Fact::Kind::Number, form->dtype, form->shape, literal_real(object)};
    if (const auto* integer = object.as<Integer>()) fact.integer = integer->value;
    return fact;
  }
  const auto* gather = object.as<Gather>();
  const View* view = gather != nullptr ? &gather->view : object.as<View>();
  if (view == nullptr) return {};
  Fact fact{gather != nullptr ? Fact::Kind::Gather : Fact::Kind::View,
            tile::dtype_of(builder.kernel, view->memory)};
  fact.memory = view->memory;
  for (const View::Axis& axis : view->axes) {
    fact.axes.push_back(axis.along);
    fact.whole_extents.push_back(axis.whole ? std::optional(axis.extent) : std::nullopt);
    fact.shape.push_back(literal(length_of(axis)).value_or(0));
  }
  if (gather != nullptr) fact.shape = gather->shape;
  return fact;
}

}  // namespace pavo::front

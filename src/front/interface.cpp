#include "front/interface.h"

#include <algorithm>

#include "base/finding.h"
#include "base/text.h"

namespace pavo::front {

std::string spell_value(int64_t value) {
  if (is_integer_value(value)) return std::to_string(value);
  if (value == tensor_absent) return "None";
  if (value == tensor_present) return "Tensor";
  return std::string(name(static_cast<DType>(value - dtype_value(DType::Bool))));
}

std::optional<int64_t> value_named(std::string_view word) {
  if (word == "None") return tensor_absent;
  if (word == "Tensor") return tensor_present;
  if (const std::optional<DType> dtype = dtype_named(word)) return dtype_value(*dtype);
  return std::nullopt;
}

const Generic* Interface::generic(const std::string& name) const {
  const auto found = std::ranges::find(generics, name, &Generic::name);
  return found == generics.end() ? nullptr : &*found;
}

std::vector<const Instance*> Interface::matching(const Constants& given) const {
  std::vector<const Instance*> left;
  for (const Instance& instance : instances) left.push_back(&instance);
  for (const Generic& each : generics) {
    const auto pin = given.find(each.name);
    if (pin == given.end()) continue;
    std::erase_if(left, [&](const Instance* instance) {
      const auto own = instance->values.find(each.name);
      return own != instance->values.end() && own->second != pin->second;
    });
    if (!left.empty() && std::ranges::count(each.values, pin->second) > 0) continue;
    throw UserError(FindingKind::Usage, each.span,
                    text("`{}` cannot be {}", each.name, spell_value(pin->second)),
                    "its values are " + join(each.values, ", ", spell_value));
  }
  return left;
}

std::string Interface::label(const Instance& instance) const {
  std::vector<std::string> parts;
  for (const Generic& each : generics) {
    const auto own = instance.values.find(each.name);
    if (own == instance.values.end()) continue;
    parts.push_back(text("{}={}", each.name, spell_value(own->second)));
  }
  return join(parts, " ");
}

}  // namespace pavo::front

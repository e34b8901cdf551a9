#include "rewrite/fallback.h"

#include <algorithm>

namespace pavo::rewriting {
namespace {

/// How the kernel's file can say that a generic has this value.
std::string condition_for(const Draft& draft, const front::Interface& interface,
                          const std::string& generic, int64_t value) {
  if (value == front::tensor_absent) return generic + " is None";
  if (value == front::tensor_present) return generic + " is not None";
  // The generic's own variable may be in another file, but some tensor always shows it.
  const front::Instance& chosen = *interface.matching(draft.subject().given).front();
  for (size_t i = 0; i < chosen.tensors.size(); ++i) {
    const std::optional<TensorParameter>& tensor = chosen.tensors[i];
    for (const front::Instance& other : interface.instances) {
      const auto own = other.values.find(generic);
      if (!tensor || !other.tensors[i] || own == other.values.end() || own->second == value)
        continue;
      const auto differs_otherwise = [&](const auto& entry) {
        const auto ours = chosen.values.find(entry.first);
        return entry.first != generic && ours != chosen.values.end() &&
               ours->second != entry.second;
      };
      if (std::ranges::any_of(other.values, differs_otherwise)) continue;
      if (other.tensors[i]->dtype != tensor->dtype)
        return text("{}.dtype == pv.{}", tensor->name, name(tensor->dtype));
      for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
        const Expr& extent = tensor->shape[axis];
        if (extent.is_constant() && other.tensors[i]->shape[axis] != extent) {
          return text("{}.shape[{}] == {}", tensor->name, axis, extent.value());
        }
      }
    }
  }
  return "";
}

}  // namespace

std::string with_fallback(const Subject& subject, const std::string& source) {
  Draft draft(subject, source);
  if (!draft.built().fallback.empty()) return source;
  const std::string plain = draft.fresh(subject.kernel + "_plain");
  set_option(draft.decorator(), "fallback", code("{}", plain));
  const std::string rest = draft.source();

  const auto& file = draft.module().tree().source;
  const Expression& name = draft.kernel.targets[0];
  for (const syntax::Section& section : syntax::outline(file)) {
    if (section.span.line > name.span.line || section.last_line < name.span.line) continue;
    const size_t start = section.source.data() - file->text.data();
    std::string original(section.source);
    original.replace(name.source.data() - section.source.data(), name.source.size(), plain);
    if (!original.ends_with('\n')) original += '\n';
    return file->text.substr(0, start) + original + "\n\n" + rest.substr(start);
  }
  throw InternalError("a kernel is in no section of its file");
}

std::string pinned(const Subject& subject, const std::string& source) {
  Draft draft(subject, source);
  const front::Interface interface = draft.module().interface(draft.built().fallback);
  std::vector<std::string> conditions;
  const front::Instance& instance = *interface.matching(subject.given).front();
  for (const bool presence : {true, false}) {
    for (const auto& [generic, value] : instance.values) {
      if (presence != (value <= front::tensor_present)) continue;
      conditions.push_back(condition_for(draft, interface, generic, value));
    }
  }
  for (const ConstantParameter& constant : draft.built().contract.constants) {
    if (std::ranges::count(interface.constants, constant.name) == 0) continue;
    const auto parameter =
        std::ranges::find(draft.kernel.parameters, constant.name, &syntax::Parameter::name);
    const bool is_bool =
        parameter->default_value && draft.fact(*parameter->default_value).dtype == DType::Bool;
    conditions.push_back(is_bool ? (constant.value != 0 ? "" : "not ") + constant.name
                                 : text("{} == {}", constant.name, constant.value));
  }
  std::erase(conditions, "");
  if (conditions.empty()) return source;
  Block pin = lines("pv.handles({})", join(conditions, " and "));
  Block& body = draft.kernel.body;
  const size_t position = body[0].value.kind == Kind::String ? 1 : 0;
  if (print(body[position].value) == print(pin[0].value)) return source;
  insert(body, position, std::move(pin));
  return draft.source();
}

}  // namespace pavo::rewriting

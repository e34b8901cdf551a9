#include "pipeline/dispatch.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/signature.h"

namespace pavo::pipeline {

using runtime::refuse;

Dispatcher::Dispatcher(const front::Interface& interface) : interface_(interface) {
  const std::vector<std::optional<TensorParameter>>& tensors = interface.instances[0].tensors;
  for (size_t i = 0; i < tensors.size(); ++i) add({Feature::Kind::Presence, i});
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i]) continue;
    add({Feature::Kind::DType, i});
    for (int axis = 0; axis < tensors[i]->shape.size(); ++axis) {
      add({Feature::Kind::Extent, i, axis});
    }
  }
}

void Dispatcher::add(Feature feature) {
  std::set<int64_t> distinct;
  for (const front::Instance& instance : interface_.instances) {
    const std::optional<TensorParameter>& tensor = instance.tensors[feature.parameter];
    std::optional<int64_t>& wanted = feature.wanted.emplace_back();
    if (feature.kind == Feature::Kind::Presence) {
      wanted = tensor ? front::tensor_present : front::tensor_absent;
    } else if (tensor && feature.kind == Feature::Kind::DType) {
      wanted = front::dtype_value(tensor->dtype);
    } else if (tensor && feature.axis < tensor->shape.size() &&
               tensor->shape[feature.axis].is_constant()) {
      wanted = tensor->shape[feature.axis].value();
    }
    if (wanted) distinct.insert(*wanted);
  }
  if (distinct.size() > 1) features_.push_back(std::move(feature));
}

std::optional<int64_t> Dispatcher::observe(const Feature& feature, const Actual& actual) const {
  if (feature.kind == Feature::Kind::Presence) {
    return actual.absent ? front::tensor_absent : front::tensor_present;
  }
  if (!actual.tensor) return std::nullopt;
  if (feature.kind == Feature::Kind::DType) return front::dtype_value(actual.tensor->dtype);
  const TensorParameter& parameter = interface_.instances[0].tensors[feature.parameter].value();
  if (actual.tensor->rank != parameter.shape.size()) {
    runtime::refuse_rank(parameter, actual.tensor->rank);
  }
  return actual.tensor->shape[feature.axis];
}

bool Dispatcher::fits(size_t instance, const Feature& feature,
                      std::span<const Actual> actuals) const {
  const std::optional<int64_t> seen = observe(feature, actuals[feature.parameter]);
  return !seen || !feature.wanted[instance] || seen == feature.wanted[instance];
}

size_t Dispatcher::choose(std::span<const Actual> actuals) const {
  std::optional<size_t> chosen;
  for (size_t instance = 0; instance < interface_.instances.size(); ++instance) {
    const auto agrees = [&](const Feature& feature) { return fits(instance, feature, actuals); };
    if (!std::ranges::all_of(features_, agrees)) continue;
    if (chosen) refuse_ambiguity(*chosen, instance);
    chosen = instance;
  }
  if (!chosen) refuse_mismatch(actuals);
  return *chosen;
}

void Dispatcher::refuse_mismatch(std::span<const Actual> actuals) const {
  std::vector<size_t> left(interface_.instances.size());
  std::iota(left.begin(), left.end(), 0);
  for (const Feature& feature : features_) {
    std::vector<int64_t> allowed;
    std::erase_if(left, [&](size_t instance) {
      if (fits(instance, feature, actuals)) return false;
      const int64_t wanted = feature.wanted[instance].value();
      if (std::ranges::count(allowed, wanted) == 0) allowed.push_back(wanted);
      return true;
    });
    if (!left.empty()) continue;
    const front::Interface::Formal& formal = interface_.parameters[feature.parameter];
    const std::string subject =
        feature.kind == Feature::Kind::Extent
            ? text("axis {} of `{}` must have extent", feature.axis, formal.name)
            : text("`{}` must have dtype", formal.name);
    const bool narrowed = std::ranges::any_of(feature.wanted, [&](const auto& wanted) {
      return wanted && std::ranges::count(allowed, *wanted) == 0;
    });
    refuse(text("{} {}, but has {}", subject, join(allowed, " or ", front::spell_value),
                front::spell_value(observe(feature, actuals[feature.parameter]).value())),
           narrowed ? "the tensors before it have ruled out the kernel's other choices" : "",
           formal.span);
  }
  throw InternalError("an instance fits after all");
}

void Dispatcher::refuse_ambiguity(size_t first, size_t second) const {
  refuse(text("the arguments fit both {} and {}", interface_.label(interface_.instances[first]),
              interface_.label(interface_.instances[second])),
         "pass the outputs that tell them apart");
}

}  // namespace pavo::pipeline

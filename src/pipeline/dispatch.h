// Chooses the instance of a generic kernel that a call's tensors ask for.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "front/interface.h"
#include "runtime/call.h"

namespace pavo::pipeline {

/// What a call has for one parameter.
struct Actual {
  std::optional<runtime::TensorView> tensor;
  bool absent = false;  ///< None, for an optional tensor.
};

class Dispatcher {
 public:
  /// The interface must outlive this.
  explicit Dispatcher(const front::Interface& interface);

  /// An index into the instances, for one actual a parameter. Throws a UserError if none fits, or
  /// several. What all instances have in common is left to the launch's guards.
  size_t choose(std::span<const Actual> actuals) const;

 private:
  /// One thing about one tensor in which instances differ.
  struct Feature {
    enum class Kind : uint8_t { Presence, DType, Extent };
    Kind kind = Kind::Presence;
    size_t parameter = 0;
    int axis = 0;
    std::vector<std::optional<int64_t>> wanted;  ///< By instance; empty if anything will do.
  };

  void add(Feature feature);
  std::optional<int64_t> observe(const Feature& feature, const Actual& actual) const;
  bool fits(size_t instance, const Feature& feature, std::span<const Actual> actuals) const;
  [[noreturn]] void refuse_mismatch(std::span<const Actual> actuals) const;
  [[noreturn]] void refuse_ambiguity(size_t first, size_t second) const;

  const front::Interface& interface_;
  std::vector<Feature> features_;
};

}  // namespace pavo::pipeline

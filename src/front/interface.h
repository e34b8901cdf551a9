// What a caller must know of a kernel before it is built: its parameters, and the instances that
// its generics give it.
//
// A *generic* is something that a call's tensors decide at compile time: a `pv.dtypes`, a dim with
// `values`, or whether an optional tensor is there. An *instance* is one way to decide them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/contract.h"

namespace pavo::front {

/// Values for `pv.Const` parameters and generics, by name.
using Constants = std::map<std::string, int64_t>;

// The values of generics that are not sizes. They lie far below any useful integer.
constexpr int64_t tensor_absent = std::numeric_limits<int64_t>::min();
constexpr int64_t tensor_present = tensor_absent + 1;
constexpr int64_t dtype_value(DType dtype) { return tensor_present + 1 + static_cast<int>(dtype); }
constexpr bool is_integer_value(int64_t value) { return value > dtype_value(DType::Index); }

/// "None", "Tensor", a dtype's name, or the number.
std::string spell_value(int64_t value);
/// The reverse, for all but numbers.
std::optional<int64_t> value_named(std::string_view word);

struct Generic {
  std::string name;
  Span span;
  std::vector<int64_t> values;
};

struct Instance {
  /// A generic that none of this instance's tensors decides is not listed, and cannot be used.
  Constants values;
  /// For each of `Interface::parameters`; empty for a scalar or an absent tensor.
  std::vector<std::optional<TensorParameter>> tensors;
};

struct Interface {
  /// A tensor or a scalar.
  struct Formal {
    std::string name;
    Span span;
    std::optional<Access> access;  ///< Of a tensor.
    bool optional = false;         ///< It is a tensor `| None`.
    bool has_default = false;
  };

  std::vector<Formal> parameters;
  std::vector<std::string> constants;  ///< The `pv.Const` parameters.
  std::vector<Generic> generics;
  std::vector<Instance> instances;  ///< At least one. The first has every tensor.

  const Generic* generic(const std::string& name) const;
  /// The instances that agree with `given`. Throws a UserError if there are none.
  std::vector<const Instance*> matching(const Constants& given) const;
  /// Such as "F=bf16 D=64 bias=None"; empty for a kernel without generics.
  std::string label(const Instance& instance) const;
};

}  // namespace pavo::front

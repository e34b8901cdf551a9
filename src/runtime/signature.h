// The launch guards that follow from a kernel's contract: all that its proof assumed of dtypes,
// devices, shapes, strides, overlap and `requires`.
//
// A failure is a UserError that names the argument, the rule and the value. Success builds no
// strings and looks nothing up by name.
#pragma once

#include <vector>

#include "ir/contract.h"
#include "runtime/call.h"
#include "runtime/formula.h"

namespace pavo::runtime {

class Signature {
 public:
  /// The contract must outlive this.
  explicit Signature(const Contract& contract);

  const Contract& contract() const { return contract_; }
  /// Of an expression over the dims, scalars, addresses and strides, to evaluate on `Call::slots`.
  Formula formula(const Expr& expr) const { return {expr, slots_}; }

  /// Checks the scalars and the tensors that are there, works out the device and the dims that
  /// `dims` does not give, and checks each `requires` that needs nothing more.
  void solve(Call& call, const NamedIntegers& dims = {}) const;
  /// After `solve`: the shape of a tensor, whether it is there or not.
  std::vector<int64_t> shape_of(const Call& call, int tensor) const;
  /// After `solve`, with every tensor there: checks strides, addresses and overlap. Strides that
  /// select nothing are replaced by aligned ones, since frameworks put anything there.
  void check_memory(Call& call) const;

  /// The `requires` that `solve` leaves out, because they read tensors.
  const std::vector<Requirement>& content_requirements() const { return content_requirements_; }
  /// After `solve`: the dims, then the integer scalars.
  NamedIntegers integers(const Call& call) const;

 private:
  /// An axis whose extent is `scale * dim + offset`, given the dims in `needs`.
  struct Equation {
    int tensor = 0;
    int axis = 0;
    int dim = 0;
    std::vector<int> needs;
    Formula scale;
    Formula offset;
  };

  void add_equations(int tensor, int axis);
  void add_requirement(const Requirement& requirement);

  void check_types(Call& call) const;
  void check_scalars(Call& call) const;
  void solve_dims(Call& call) const;
  void check_shapes(const Call& call) const;
  void check_layout(Call& call, int tensor) const;
  void check_overlap(const Call& call, int output) const;
  std::string describe_shapes(const Call& call) const;

  const Contract& contract_;
  ExprMap<int> slots_;
  std::vector<int> address_slots_;  ///< A tensor's strides follow its address.
  std::vector<std::vector<Formula>> extents_;
  std::vector<Equation> equations_;
  std::vector<std::pair<Formula, const Requirement*>> conditions_;
  std::vector<Requirement> quantified_requirements_;
  std::vector<Requirement> content_requirements_;
};

// As in a kernel's parameters.
std::string spell(const Exprs& shape);
std::string_view spell(Access access);

/// Refuses an argument for a tensor parameter. `actual` names its type.
[[noreturn]] void refuse_dtype(const TensorParameter& parameter, std::string_view actual);
[[noreturn]] void refuse_rank(const TensorParameter& parameter, int actual);

}  // namespace pavo::runtime

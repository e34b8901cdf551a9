// A kernel's contract: its parameters, what it may assume of them, and what it promises.
//
// Expressions here range over the dims, the integer and bool scalar parameters, their own bound
// variables, and `Expr::apply(tensor name, indices)` for the contents of an integer input.
// Tags and promises may also search offsets (`ir/offsets.h`).
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "algebra/expr.h"
#include "base/dtype.h"
#include "base/source.h"

namespace pavo {

/// Dims are below 2^31, and tensors below 2^48 bytes; a launch checks both.
constexpr int64_t largest_dim = (int64_t{1} << 31) - 1;
constexpr int64_t largest_tensor_bytes = (int64_t{1} << 48) - 1;

/// The values that a type holds. Unbounded for I64 and Index.
Interval range_of(DType dtype);

enum class Access : uint8_t { In, Out, InOut };

struct TensorParameter {
  std::string name;
  Span span;
  Access access = Access::In;
  DType dtype = DType::F32;
  Exprs shape;  ///< Over the dims. Leading strides are free and the last is 1.
  /// In a launch of a program: it is scratch, or an earlier launch wrote it.
  bool is_computed = false;
  /// This launch writes it, and a later one takes its elements as finite unless promised otherwise.
  bool is_handed_on = false;
};

struct ScalarParameter {
  std::string name;
  Span span;
  DType dtype = DType::F32;
  std::optional<double> default_value;

  /// How expressions name an integer or bool parameter.
  Expr variable() const { return Expr::variable(name, range_of(dtype)); }
};

/// A `pv.Const` parameter, with the value that this kernel was specialised to. Bools are 0 and 1.
struct ConstantParameter {
  std::string name;
  Span span;          ///< Of the name.
  Span default_span;  ///< Of the default's text, so that a search can rewrite it.
  int64_t value = 0;
  std::vector<int64_t> choices;
};

/// One entry of the parameter list, as an index into the vector of its kind.
struct Parameter {
  enum class Kind : uint8_t { Tensor, Scalar, Constant };
  Kind kind = Kind::Tensor;
  int index = 0;
};

/// An index into `Contract::fields`.
using FieldId = int;

struct Field {
  FieldId id = 0;
  Expr value;
};

/// What the elements that meet `condition` hold. The cases of a list are disjoint and exhaustive.
struct TagCase {
  enum class Kind : uint8_t { Fields, Constant, Garbage };
  Expr condition = 1;
  Kind kind = Kind::Fields;
  std::vector<Field> fields;  ///< Sorted by id.
  double constant = 0;
};

/// `for variable in range(start, stop)`. The bounds may use the binders before it.
struct Binder {
  Expr variable;
  Expr start;
  Expr stop;
};

/// `pv.requires`: the condition holds for all values of the binders, of which there may be none.
struct Requirement {
  Span span;
  std::string source;  ///< The condition as the user wrote it, for messages.
  std::vector<Binder> binders;
  Expr condition;
  /// `pv.handles`: a launch that breaks it runs the fallback, so it is no part of the contract.
  bool falls_back = false;
};

/// `pv.tag`: at most one for each tensor that the kernel reads.
struct TensorTag {
  Span span;
  int tensor = 0;
  Exprs indices;  ///< One variable an axis.
  std::vector<TagCase> cases;
};

/// `pv.ensures`, in either form.
struct Promise {
  enum class Over : uint8_t { Sum, Max, Min };
  /// `[Tag(fields) for binders if condition]`.
  struct Terms {
    std::vector<Binder> binders;
    Expr condition = 1;
    std::vector<Field> fields;
    Over over = Over::Sum;
    bool inner = false;
  };

  Span span;
  int tensor = 0;
  Exprs indices;
  std::vector<TagCase> cases;  ///< The plain form; empty if `terms` is set.
  std::optional<Terms> terms;
};

/// `pv.writes`: of an `Out` tensor, exactly the elements that meet the condition are written.
struct Footprint {
  Span span;
  int tensor = 0;
  Exprs indices;
  Expr condition;
};

/// The result of `pv.group_by`, as indices of tensors. `ir/grouping.h` says what they hold.
struct Grouping {
  Span span;
  Expr count;
  int64_t pad = 1;
  int keys = 0;
  int place = 0;
  int row = 0;
  int column = 0;
  int group = 0;
  int size = 0;
  int first = 0;
};

/// A dim that no argument has, and that a proof takes to be arbitrary.
struct DerivedDim {
  Expr dim;
  Expr value;  ///< Over the dims before it.
};

/// `pv.offsets`: an input that rises from 0 to `total`. `Contract::requirements` say so too.
struct Offsets {
  int tensor = 0;
  Expr total;  ///< Over the dims.
};

struct Contract {
  Exprs dims;  ///< The variables in the tensors' shapes, in order of declaration.
  std::vector<Parameter> parameters;
  std::vector<TensorParameter> tensors;
  std::vector<ScalarParameter> scalars;
  std::vector<ConstantParameter> constants;
  std::vector<std::string> fields;
  std::vector<Requirement> requirements;
  std::vector<TensorTag> tags;
  std::vector<Promise> promises;
  std::vector<Offsets> offsets;
  std::vector<Footprint> footprints;
  /// `pv.ensures(condition)`, which reads integer `Out` tensors as they end up.
  std::vector<Requirement> guarantees;

  // Only in a launch of a program.
  std::vector<Requirement> established;  ///< The guarantees of the launches before it.
  std::vector<Grouping> groupings;       ///< Those made before it.
  std::vector<DerivedDim> derived_dims;  ///< The last of `dims`.
};

/// The index of the tensor with this name, if there is one.
std::optional<int> find_tensor(const Contract& contract, const std::string& name);
/// Null if all of the tensor is written.
const Footprint* footprint_of(const Contract& contract, int tensor);
/// Whether this element of an `Out` tensor is to be written.
Expr is_in_footprint(const Contract& contract, int tensor, const Exprs& index);

/// A clause's expressions as the operands of one, so that they can be searched together.
Expr expressions_of(const Requirement& clause);
Expr expressions_of(const TensorTag& clause);
Expr expressions_of(const Promise& clause);
Expr expressions_of(const Footprint& clause);
/// The tensors whose contents an expression reads, in order.
std::vector<int> tensors_in(const Contract& contract, const Expr& expr);

}  // namespace pavo

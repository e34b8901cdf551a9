#include "ir/launch.h"

#include "base/text.h"

namespace pavo {

Expr stride_variable(const TensorParameter& tensor, int axis) {
  return Expr::variable(text("{}.stride{}", tensor.name, axis));
}

Expr address_variable(const TensorParameter& tensor) {
  return Expr::variable(tensor.name + ".address", {0, Interval::infinity});
}

Expr item_variable(int axis) {
  return Expr::variable(text("item.{}", axis), {0, Interval::infinity});
}

}  // namespace pavo

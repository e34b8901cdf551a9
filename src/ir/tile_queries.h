// Questions about the tile IR that several stages ask.
#pragma once

#include <optional>
#include <string>

#include "ir/tile.h"

namespace pavo::tile {

/// Every value that the operation reads, slots included and its regions' yields not.
Values operands(const Op& op);

/// Whether it only computes or checks a number, element by element.
bool is_arithmetic(const Action& action);

/// The memories that an operation touches. If it writes one, that is the first.
std::vector<Memory> memories_of(const Op& op);
bool touches_tensor(const Kernel& kernel, int tensor);
/// The tensor that an operation writes, if it writes one.
std::optional<int> written_tensor(const Op& op);

/// As the method is called in kernels.
std::string_view name(PipeAction action);
using pavo::name;

int64_t element_count(const Shape& shape);

/// The coordinates at which an operand of `shape` is read when it broadcasts to `coordinates`.
Exprs broadcast_coordinates(const Shape& shape, const Exprs& coordinates);
/// The coordinates at which the operand is read for the result's `coordinates`.
Exprs operand_coordinates(const Rearrange& rearrange, const Exprs& coordinates);

/// An integer `value` of type `from` after Convert to the integer or bool type `to`.
Expr convert_integer(const Expr& value, DType from, DType to);

DType dtype_of(const Kernel& kernel, const Memory& memory);
const std::string& name_of(const Kernel& kernel, const Memory& memory);
Exprs shape_of(const Kernel& kernel, const Memory& memory);

/// The Role that encloses an operation, or absent.
OpId role_of(const Kernel& kernel, OpId op);
/// The kernel's Role operations, in the order in which they take warps.
std::vector<OpId> roles(const Kernel& kernel);

/// The threads that run a role's body; for an absent role, the block's.
struct Team {
  int first_thread = 0;
  int threads = 0;  ///< In one copy.
  int copies = 1;
  bool alternate = false;
};
/// Each copy is padded to a multiple of `lanes` threads.
Team team_of(const Kernel& kernel, OpId role, int lanes = warp_size);

/// The grid axis along which a TMA load multicasts into the pipe, or absent.
int multicast_axis(const Kernel& kernel, int pipe);

}  // namespace pavo::tile

// How one compiled variant of a kernel is launched, on a GPU or on the simulator.
//
// Expressions here range over the dims, the integer scalar parameters, and the stride and address
// variables below.
#pragma once

#include <vector>

#include "ir/contract.h"

namespace pavo {

/// The stride of a leading axis, in elements. It may be 0 or negative.
Expr stride_variable(const TensorParameter& tensor, int axis);
/// The address of the first element, in bytes.
Expr address_variable(const TensorParameter& tensor);
/// An item's coordinate on one axis of the grid.
Expr item_variable(int axis);

/// Every kernel compiles to the same fixed set of variants; a launch takes the first that admits
/// it.
enum class Variant : uint8_t {
  Aligned,  ///< Rows on 16-byte boundaries and moderate sizes: vector accesses, 32-bit indices.
  General,  ///< Everything that the contract admits.
};

/// How far before its end a box of a slice can start.
constexpr int64_t slice_reach = int64_t{1} << 30;
/// 2^64 / slice_reach, which the stride of a sliced axis cannot exceed.
constexpr int64_t slice_stride_limit = int64_t{1} << 34;

/// A tiled TMA descriptor of a whole tensor.
///
/// One with a sliced axis clips to an end that each instruction chooses. That axis, whose stride is
/// s bytes, is declared `slice_reach` long, and two more axes come before the tensor's:
///
///   axis     stride     coordinate
///   first    2^34 - s   slice_reach
///   second   s          stop
///   sliced   s          slice_reach - stop + row
///
/// These add up to 2^64 + row * s, which wraps to the row's address, and the last coordinate leaves
/// its axis exactly when row >= stop. Nothing clips a negative row.
struct TensorMap {
  int tensor = 0;
  std::vector<int64_t> box;  ///< One extent an axis of the tensor, outermost first.
  int swizzle = 0;
  bool stores = false;
  int sliced_axis = -1;
  bool operator==(const TensorMap&) const = default;
};

struct LaunchArgument {
  enum class Kind : uint8_t {
    Tensor,        ///< The address of tensor `index`.
    TensorMap,     ///< `Launch::tensor_maps[index]`, by value.
    Scalar,        ///< Scalar parameter `index`, in its own type.
    Integer,       ///< `value`, as `dtype`.
    FirstCluster,  ///< I64: how many clusters the earlier launches of a split grid took.
    WorkCounter,   ///< The address of 8 zeroed bytes on the device, which are this launch's alone.
  };
  Kind kind = Kind::Tensor;
  int index = 0;
  Expr value;
  DType dtype = DType::I32;
};

struct Launch {
  /// The launches that this variant admits. True for Variant::General.
  Expr guard = 1;
  /// The tensors that TMA or `copy_async` touch. In every variant their address and leading strides
  /// must be multiples of 16 bytes.
  std::vector<int> aligned_tensors;

  int threads = 0;
  int64_t shared_bytes = 0;
  int cluster = 1;  ///< Blocks in a cluster, which are consecutive along x.
  /// The units of work, each one item for every block of a cluster. If 0, nothing is launched.
  Expr work;
  /// Any number of clusters may be launched. Otherwise exactly `work` are.
  bool persistent = false;
  /// The number of the unit that holds an item, over `item_variable`s.
  Expr work_of_item;

  std::vector<LaunchArgument> arguments;
  std::vector<TensorMap> tensor_maps;
};

}  // namespace pavo

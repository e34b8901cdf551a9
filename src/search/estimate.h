// What a launch should take: a rough time on an H100, and the least that any card's limits allow.
#pragma once

#include <string_view>

#include "base/finding.h"
#include "ir/launch.h"
#include "ir/tile.h"
#include "target/target.h"

namespace pavo::search {

/// It knows the rates of the tensor cores, shared memory, L2, memory and arithmetic, the latency of
/// loads, occupancy, partial waves and tiles that plainly spill. It knows nothing of bank
/// conflicts.
struct Estimate {
  double microseconds = 0;
  /// "tensor cores", "memory traffic", "arithmetic" or "latency".
  std::string_view bottleneck;
};

/// `integers` are the dims and the integer scalars.
Estimate estimate(const tile::Kernel& kernel, const Launch& launch, const Target& target,
                  const NamedIntegers& integers);

/// An H100's, unless they are set.
struct Peaks {
  double flops_per_microsecond = 989e6;  ///< On 16-bit factors.
  double bytes_per_microsecond = 3.35e6;
};

/// What a kernel certainly does. Bytes count once, however often they are read.
struct Demand {
  double flops = 0;  ///< Of products. One on 8-bit factors counts half.
  double bytes = 0;

  double roofline_microseconds(const Peaks& peaks) const;
};

Demand demand_of(const tile::Kernel& kernel, const NamedIntegers& integers);
/// Of the `pv.Out` tensors.
double output_bytes(const Contract& contract, const NamedIntegers& integers);

}  // namespace pavo::search

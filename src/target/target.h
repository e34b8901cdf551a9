// The chips that Pavo compiles for: their limits and which instructions they have.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace pavo {

struct Target {
  std::string_view name;
  int compute_capability = 0;  ///< 90 for 9.0.
  bool runs_on_later_chips = false;
  int warp_size = 32;
  int max_threads = 1024;
  int64_t max_shared_bytes = 0;  ///< Of one block.
  int64_t shared_bytes_per_processor = 0;
  int max_threads_per_processor = 2048;
  int registers_per_processor = 65536;
  int max_registers_per_thread = 255;
  int named_barriers = 16;
  int max_cluster = 1;
  bool has_tma = false;
  bool has_wgmma = false;
  bool has_mbarrier_waits = false;
  bool has_stmatrix = false;
  bool has_register_handover = false;  ///< setmaxnreg.
  bool has_fp8 = false;
};

std::span<const Target> targets();
/// sm_90a.
const Target& default_target();
/// Throws a UserError that lists the targets.
const Target& target_named(std::string_view name);

}  // namespace pavo

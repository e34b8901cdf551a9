// The chips that Pavo compiles for: their limits and which instructions they have.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace pavo {

enum class Vendor : uint8_t { Nvidia, Amd };

struct Target {
  std::string_view name;
  Vendor vendor = Vendor::Nvidia;
  int compute_capability = 0;  ///< 90 for 9.0. Each vendor numbers its own.
  bool runs_on_later_chips = false;
  int warp_size = 32;  ///< As the language counts them.
  int wave_size = 32;  ///< The lanes that the chip runs as one.
  int max_threads = 1024;
  int64_t max_shared_bytes = 0;  ///< Of one block.
  int64_t shared_bytes_per_processor = 0;
  int64_t reserved_shared_bytes = 1024;  ///< What the driver keeps for each block.
  int max_threads_per_processor = 2048;
  int registers_per_processor = 65536;
  int max_registers_per_thread = 255;
  int named_barriers = 16;
  int max_cluster = 1;
  /// Named barriers and mbarriers. Without them the compiler builds its own from atomics.
  bool has_barrier_hardware = true;
  bool has_ldmatrix = true;
  bool has_tma = false;
  bool has_wgmma = false;
  bool has_mbarrier_waits = false;
  bool has_stmatrix = false;
  bool has_register_handover = false;  ///< setmaxnreg.
  bool has_fp8 = false;  ///< Whether f8e4m3 and f8e5m2 can be converted, if only in software.
  bool has_fnuz = false;
  /// Range-checked access to global memory, and loads through it that go straight to shared memory.
  bool has_buffers = false;

  /// The most blocks of so many threads in one launch. AMD counts a launch's threads in 32 bits.
  int64_t max_blocks(int threads) const {
    return vendor == Vendor::Amd ? ((int64_t{1} << 32) - 1) / threads : (int64_t{1} << 31) - 1;
  }
};

std::span<const Target> targets();
/// sm_90a.
const Target& default_target();
/// Throws a UserError that lists the targets.
const Target& target_named(std::string_view name);

}  // namespace pavo

#include "target/target.h"

#include <array>

#include "base/finding.h"
#include "base/text.h"

namespace pavo {
namespace {

constexpr int64_t kibibyte = 1024;

constexpr std::array table = {
    Target{.name = "sm_90a",
           .compute_capability = 90,
           .max_shared_bytes = 227 * kibibyte,
           .shared_bytes_per_processor = 228 * kibibyte,
           .max_cluster = 8,
           .has_tma = true,
           .has_wgmma = true,
           .has_mbarrier_waits = true,
           .has_stmatrix = true,
           .has_register_handover = true,
           .has_fp8 = true},
    Target{.name = "sm_80",
           .compute_capability = 80,
           .runs_on_later_chips = true,
           .max_shared_bytes = 163 * kibibyte,
           .shared_bytes_per_processor = 164 * kibibyte},
    // A compute unit has four SIMDs, each with up to 8 waves and 512 registers for each lane. A
    // wave may have 256 vector and 256 accumulator registers.
    Target{.name = "gfx942",
           .vendor = Vendor::Amd,
           .compute_capability = 94,
           .wave_size = 64,
           .max_shared_bytes = 64 * kibibyte,
           .shared_bytes_per_processor = 64 * kibibyte,
           .reserved_shared_bytes = 0,
           .registers_per_processor = 4 * 512 * 64,
           .max_registers_per_thread = 512,
           .has_barrier_hardware = false,
           .has_ldmatrix = false,
           .has_fp8 = true,
           .has_fnuz = true,
           .has_buffers = true},
};

}  // namespace

std::span<const Target> targets() { return table; }

const Target& default_target() { return table.front(); }

const Target& target_named(std::string_view name) {
  for (const Target& target : table) {
    if (target.name == name) return target;
  }
  throw UserError(FindingKind::Usage, {}, text("there is no target `{}`", name),
                  "the targets are " + join(table, ", ", [](const Target& t) { return t.name; }));
}

}  // namespace pavo

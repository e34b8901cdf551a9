#include "rewrite/rewrites.h"

#include <algorithm>

namespace pavo::rewriting {
namespace {

constexpr int64_t largest_knob = 1 << 16;

constexpr Rewrite table[] = {
    {"accumulate", "", accumulate},
    {"base_two", "", base_two},
    {"boxes", "", boxes},
    {"constants", "*", constants},
    {"copy_ring", "stages", copy_ring},
    {"flatten", "", flatten},
    {"hoist_loads", "", hoist_loads},
    {"longest_first", "", longest_first},
    {"mask_edges", "", mask_edges},
    {"multicast", "blocks", multicast},
    {"overlap_products", "", overlap_products},
    {"overlap_softmax", "", overlap_softmax},
    {"persistent", "dynamic", persistent},
    {"ping_pong", "", ping_pong},
    {"registers", "lean", registers},
    {"roles", "", roles},
    {"skip_masked_blocks", "", skip_masked_blocks},
    {"stage", "", stage},
    {"stages", "most", stages},
    {"stagger", "", stagger},
    {"tile_order", "group", tile_order},
    {"tiling", "columns depth_bytes rows", tiling},
    {"tma_store", "panels", tma_store},
    {"vector_width", "bytes", vector_width},
    {"warps", "warps", warps},
    {"wgmma", "", wgmma},
};

}  // namespace

const Rewrite* rewrite_named(std::string_view name) {
  const auto* found = std::ranges::find(table, name, &Rewrite::name);
  return found == std::end(table) ? nullptr : found;
}

void check_setting(const Rewrite& rewrite, const Setting& setting, const Span& span) {
  if (rewrite.knobs == "*") return;
  if (join(setting, " ", [](const auto& entry) { return entry.first; }) != rewrite.knobs) {
    throw UserError(FindingKind::Usage, span,
                    rewrite.knobs.empty() ? text("the rewrite `{}` has no knobs", rewrite.name)
                                          : text("the rewrite `{}` needs a value for each of: {}",
                                                 rewrite.name, rewrite.knobs));
  }
  for (const auto& [knob, value] : setting) {
    if (value >= 0 && value <= largest_knob) continue;
    throw UserError(FindingKind::Usage, span,
                    text("`{}` must be from 0 to {}, but is {}", knob, largest_knob, value));
  }
}

std::string apply(const Rewrite& rewrite, const Setting& setting, const Subject& subject,
                  const std::string& source) {
  Draft draft(subject, source);
  const std::string unchanged = draft.source();
  try {
    rewrite.apply(draft, setting);
    need(draft.source() != unchanged, "it would change nothing");
    draft.reread();
  } catch (const UserError& error) {
    throw NotApplicable("its result would be invalid: " + error.finding().message);
  }
  return draft.source();
}

}  // namespace pavo::rewriting

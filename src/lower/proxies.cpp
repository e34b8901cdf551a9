#include "lower/proxies.h"

#include <algorithm>

namespace pavo::lowering {

bool needs_proxy_fence(const tile::Kernel& kernel, int buffer, bool writes) {
  return std::any_of(kernel.ops.begin(), kernel.ops.end(), [&](const tile::Op& op) {
    if (const auto* load = op.as<tile::TmaLoad>()) return load->target.memory.index == buffer;
    if (!writes) return false;
    if (const auto* store = op.as<tile::TmaStore>()) return store->source.memory.index == buffer;
    const auto* wgmma = op.as<tile::Wgmma>();
    if (wgmma == nullptr) return false;
    const auto* left = std::get_if<tile::Box>(&wgmma->left);
    return wgmma->right.memory.index == buffer || (left != nullptr && left->memory.index == buffer);
  });
}

std::vector<int> copied_buffers(const tile::Kernel& kernel) {
  std::vector<int> buffers;
  for (const tile::Op& op : kernel.ops) {
    if (const auto* copy = op.as<tile::CopyAsync>()) buffers.push_back(copy->target.memory.index);
  }
  return buffers;
}

}  // namespace pavo::lowering

#include "optimizer/features.h"

#include <algorithm>

#include "ir/tile_queries.h"

namespace pavo::optimizer {
namespace {

using namespace tile;

bool is_in_loop(const Kernel& kernel, const Op& op) {
  for (OpId id = op.parent; id != absent; id = kernel.op(id).parent) {
    if (kernel.op(id).as<For>() != nullptr) return true;
  }
  return false;
}

bool maps(const Op& op, Function function) {
  return op.as<Map>() != nullptr && op.as<Map>()->function == function;
}

template <typename... Actions>
bool is_one_of(const Kernel& /*kernel*/, const Op& op) {
  return ((op.as<Actions>() != nullptr) || ...);
}

struct Feature {
  const char* name;
  bool (*shows)(const Kernel& kernel, const Op& op);
};

constexpr Feature features[] = {
    {"product", is_one_of<Mma, Wgmma>},
    {"wgmma", is_one_of<Wgmma>},
    {"reduction", is_one_of<Reduce>},
    {"roles", is_one_of<Role>},
    {"threads", is_one_of<ThreadId>},
    {"shared", [](const Kernel& kernel, const Op&) { return !kernel.buffers.empty(); }},
    {"softmax",
     [](const Kernel& kernel, const Op& op) {
       return (maps(op, Function::Exp) || maps(op, Function::Exp2)) && is_in_loop(kernel, op);
     }},
    {"mask",
     [](const Kernel& kernel, const Op& op) {
       return maps(op, Function::Select) && is_float(kernel.value(op.results[0]).dtype) &&
              is_in_loop(kernel, op);
     }},
    {"gather",
     [](const Kernel& kernel, const Op& op) {
       return op.as<Load>() != nullptr && is_integer(kernel.value(op.results[0]).dtype);
     }},
    {"persistent",
     [](const Kernel&, const Op& op) {
       return op.as<Grid>() != nullptr &&
              op.as<Grid>()->schedule != Grid::Schedule::OneItemPerBlock;
     }},
    {"clusters",
     [](const Kernel&, const Op& op) {
       return op.as<Grid>() != nullptr && element_count(op.as<Grid>()->cluster) > 1;
     }},
};

}  // namespace

std::vector<std::string> feature_names() {
  std::vector<std::string> names = {"hopper", "amd"};
  for (const Feature& feature : features) names.emplace_back(feature.name);
  return names;
}

std::vector<std::string> symptom_names() {
  return {"tensor cores",       "memory traffic", "arithmetic",    "latency",      "bank conflicts",
          "uncoalesced access", "registers",      "low occupancy", "shared memory"};
}

std::set<std::string> features_of(const Kernel& kernel, const Target& target) {
  std::set<std::string> found;
  if (target.has_wgmma) found.insert("hopper");
  if (target.vendor == Vendor::Amd) found.insert("amd");
  for (const Feature& feature : features) {
    if (std::ranges::any_of(kernel.ops, [&](const Op& op) { return feature.shows(kernel, op); }))
      found.insert(feature.name);
  }
  return found;
}

}  // namespace pavo::optimizer

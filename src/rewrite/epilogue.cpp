// A result leaves through shared memory and TMA, so that its role can go on to the next item.
#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

constexpr int64_t panel_bytes = 128;

bool stores_a_box(const Draft& draft, const Statement& statement) {
  if (!is_call(statement, "store") || statement.value.children.size() != 3) return false;
  const Expression& target = statement.value.children[1];
  const Fact& fact = draft.fact(target);
  return is_method(target, "tile") && target.children.size() == 3 &&
         items_of(target.children[1]).size() == 2 && items_of(target.children[2]).size() == 2 &&
         draft.is_aligned(target) && std::ranges::is_sorted(fact.axes) &&
         fact.shape[1] * size_in_bytes(fact.dtype) % panel_bytes == 0 &&
         draft.fact(statement.value.children[2]).shape == fact.shape;
}

}  // namespace

void tma_store(Draft& draft, const Setting& setting) {
  Statement& role = math_role(draft);
  const auto found = std::ranges::find_if(
      role.body, [&](const Statement& each) { return stores_a_box(draft, each); });
  need(found != role.body.end(), "its role stores no box of whole 128-byte panels");
  const Expression target = found->value.children[1];
  const Expression value = found->value.children[2];
  const Fact fact = draft.fact(target);
  const std::vector<Expression>& origin = target.children[1].children;
  const std::vector<Expression>& shape = target.children[2].children;

  const std::string staging = draft.fresh("staging");
  std::vector<std::string> axes;
  std::vector<std::string> indices;
  if (const Expression* copies = option(role.value, "copies")) {
    if (role.targets.empty()) role.targets.push_back(code("{}", draft.fresh("copy")));
    axes.push_back(print(*copies));
    indices.push_back(role.targets[0].text);
  }
  const auto buffer = [&] {
    return indices.empty() ? staging : text("{}[{}]", staging, join(indices));
  };

  Block stores;
  const int64_t panels = setting.at("panels");
  if (panels == 0) {
    axes.insert(axes.end(), {print(shape[0]), print(shape[1])});
    stores = lines(
        "pv.tma_store_wait()  # The last item's result has left the buffer.\n"
        "pv.sync()\npv.store({0}, {1})\npv.sync()\npv.tma_store({2}, {0})",
        buffer(), value, target);
  } else {
    const int64_t width = panel_bytes / size_in_bytes(fact.dtype);
    need(fact.shape[1] > panels * width && fact.shape[1] / width % panels == 0,
         "its rows are not several rings of panels");
    const std::string result = draft.fresh("result");
    const std::string left = draft.fresh("left");
    if (panels > 1) {
      axes.push_back(std::to_string(panels));
      indices.push_back(text("{} // {} % {}", left, width, panels));
    }
    axes.insert(axes.end(), {print(shape[0]), std::to_string(width)});
    stores = lines(
        "{0} = {1}\nfor {2} in pv.static_range(0, {3}, {4}):\n"
        "    pv.tma_store_wait({5})\n    pv.sync()\n    pv.store({6}, {0}[:, {2} : {2} + {4}])\n   "
        " pv.sync()\n"
        "    pv.tma_store({7}.tile(({8}, {9}), ({10}, {4})), {6})",
        result, value, left, shape[1], width, panels - 1, buffer(), receiver(target), origin[0],
        (Sum(origin[1]) + Sum(code("{}", left))).spelt(), shape[0]);
  }
  stores[0].after_blank_line = true;
  replace(role.body, found - role.body.begin(), 1, std::move(stores));
  draft.declare(lines("{} = pv.shared(pv.{}, ({}), swizzle={})", staging, name(fact.dtype),
                      join(axes), panel_bytes));
}

}  // namespace pavo::rewriting

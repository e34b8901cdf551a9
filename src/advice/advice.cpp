#include "advice/advice.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "advice/budgets.h"
#include "advice/traffic.h"

namespace pavo {

std::vector<Finding> advise(const tile::Kernel& kernel, const thread::Program& program,
                            const Target& target) {
  std::vector<Finding> all = advice::on_budgets(kernel, program, target);
  // An unrolled loop makes the same remark many times.
  std::set<std::tuple<int, int, std::string>> made;
  for (Finding& remark : advice::on_traffic(kernel, program, target)) {
    if (made.emplace(remark.span.line, remark.span.column, remark.message).second) {
      all.push_back(std::move(remark));
    }
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Finding& a, const Finding& b) { return a.span.line < b.span.line; });
  return all;
}

}  // namespace pavo

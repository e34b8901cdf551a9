// Keeps the tensor cores busy while a role does something else.
#include <algorithm>

#include "rewrite/affine.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

bool is_wgmma(const Statement& statement) {
  return !assigned_name(statement).empty() && is_call(statement.value, "wgmma");
}

bool is_full_wait(const Statement& statement) {
  return is_call(statement, "wgmma_wait") && print(statement.value) == "pv.wgmma_wait(0)";
}

bool takes_slot(const Statement& statement) {
  return contains(statement.value, [](const Expression& each) { return is_method(each, "wait"); });
}

bool accumulates(const Statement& product) {
  const Expression* sum = argument(product.value, 2, "acc");
  return sum != nullptr && print(*sum) == assigned_name(product);
}

/// `statements` as they are if the loop certainly runs, and otherwise under that condition.
Block if_it_runs(const Range& range, Block statements) {
  if (range.is_never_empty) return statements;
  Block guarded = lines("if {} < {}:\n    pass", range.start, range.stop);
  guarded[0].body = std::move(statements);
  return guarded;
}

/// A loop's body around its two products.
struct Stages {
  Block first;       ///< Up to and with the first product.
  Block first_done;  ///< The releases after its wait.
  Block early;       ///< What can run while the second product of the trip before does.
  Block late;        ///< What must wait for that.
  Block second;      ///< The second product, with the wait for its slot.
  Block second_done;
};

Stages stages_of(const Block& body) {
  Stages stages;
  size_t at = 0;
  const auto take_wait = [&](Block& done) {
    need(at < body.size() && is_full_wait(body[at++]), "a product is not waited for at once");
    while (at < body.size() && is_method(body[at], "release")) done.push_back(body[at++]);
  };
  while (stages.first.empty() || !is_wgmma(stages.first.back())) stages.first.push_back(body[at++]);
  take_wait(stages.first_done);

  Block between;
  for (; !is_wgmma(body[at]); ++at) {
    if (takes_slot(body[at])) {
      stages.second.push_back(body[at]);
    } else if (stages.second.empty() || !is_call(body[at], "assert_tags")) {
      // An assertion on the second slot speaks of a trip that will be over when the slot is used.
      between.push_back(body[at]);
    }
  }
  const Statement& product = body[at++];
  need(accumulates(product), "the second product does not accumulate");
  stages.second.push_back(product);
  take_wait(stages.second_done);

  const Names in_flight = reads(product);
  for (; at < body.size(); ++at) {
    need(!reads(body[at]).contains(assigned_name(product)) && !overlap(writes(body[at]), in_flight),
         "code after the second product uses its result");
    between.push_back(body[at]);
  }
  Names late_reads = in_flight;
  Names late_writes = {assigned_name(product)};
  for (const Statement& statement : between) {
    const bool waits = overlap(reads(statement), late_writes) ||
                       overlap(writes(statement), late_reads) ||
                       overlap(writes(statement), late_writes);
    (waits ? stages.late : stages.early).push_back(statement);
    if (!waits) continue;
    late_reads.merge(reads(statement));
    late_writes.merge(writes(statement));
  }
  for (const Statement& statement : stages.first) {
    need(!overlap(writes(statement), in_flight) &&
             !reads(statement).contains(assigned_name(product)),
         "the first product depends on the second");
  }
  return stages;
}

Block joined(std::initializer_list<Block> blocks) {
  Block all;
  for (const Block& block : blocks) append(all, block);
  return all;
}

}  // namespace

void overlap_products(Draft& draft, const Setting& /*setting*/) {
  const Place place = product_loop(draft);
  Statement& loop = place.statement();
  const Range range = *range_of(draft, loop);
  Block body;
  Block releases;
  Names sums;
  for (const Statement& statement : loop.body) {
    if (is_method(statement, "release")) {
      releases.push_back(statement);
    } else if (is_wgmma(statement)) {
      need(accumulates(statement) && sums.insert(assigned_name(statement)).second,
           "a product's result is used in the loop");
      need(!draft.fact(statement.value.children[1]).is_tile(), "a factor is in registers");
      body.push_back(statement);
    } else if (!is_full_wait(statement)) {
      need(!calls(statement, "wgmma_wait"), "its products overlap already");
      body.push_back(statement);
    }
  }
  need(!sums.empty() && !releases.empty(), "its loop has no wgmma on a pipe's slot");
  for (const Statement& statement : body) {
    need(is_wgmma(statement) || !overlap(reads(statement), sums),
         "a product's result is used in the loop");
  }
  append(body,
         lines("pv.wgmma_wait({})  # Only the trip before must be done.\nif {} > {}:\n    pass",
               sums.size(), range.variable, range.start));
  body.back().body = releases;
  loop.body = std::move(body);
  insert(*place.block, place.position + 1,
         joined({lines("pv.wgmma_wait(0)"), if_it_runs(range, releases)}));
}

void overlap_softmax(Draft& draft, const Setting& /*setting*/) {
  const Place place = product_loop(draft);
  Statement loop = place.statement();
  const Range range = *range_of(draft, loop);
  need(std::ranges::count_if(loop.body, is_wgmma) == 2, "its loop does not have two wgmmas");
  const Stages stages = stages_of(loop.body);
  need(!stages.early.empty() && !stages.second_done.empty(),
       "nothing between its products can overlap them");
  need(!overlap(reads(stages.second.back()), {range.variable}),
       "the second product reads the loop's variable");

  const Block wait = lines("pv.wgmma_wait(0)");
  Block whole = joined({lines("{} = {}", range.variable, range.start), stages.first, wait,
                        stages.first_done, stages.early, stages.late});
  loop.value = range.spelt((Sum(range.start) + Sum(range.step)).spelt(), range.stop);
  loop.body = joined({stages.first, stages.second, lines("pv.wgmma_wait(1)"), stages.first_done,
                      stages.early, wait, stages.second_done, stages.late});
  loop.comments = {"# The second product of each trip runs under the arithmetic of the next."};
  loop.after_blank_line = true;
  whole.push_back(loop);
  Block last = joined({stages.second, wait, stages.second_done});
  last[0].after_blank_line = true;
  append(whole, std::move(last));
  replace(*place.block, place.position, 1, if_it_runs(range, std::move(whole)));
  remove_dead_code(draft.kernel.body);
}

}  // namespace pavo::rewriting

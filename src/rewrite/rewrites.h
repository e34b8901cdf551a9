// The rewrites that the optimiser applies by itself, by the names that recipes give them.
//
// Each edits one kernel's source in one small way, and throws NotApplicable if it finds nothing to
// do. None is trusted: the result is proved and tested like any other candidate.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// A value for each of a rewrite's knobs.
using Setting = std::map<std::string, int64_t>;

struct Rewrite {
  std::string_view name;
  std::string_view knobs;  ///< Separated by spaces; "*" for any.
  void (*apply)(Draft& draft, const Setting& setting) = nullptr;
};

/// Null if there is none.
const Rewrite* rewrite_named(std::string_view name);
/// Throws a UserError unless the setting has exactly the rewrite's knobs, with sensible values.
void check_setting(const Rewrite& rewrite, const Setting& setting, const Span& span);

/// The file after the rewrite. Throws NotApplicable, also if the front end refuses the result.
std::string apply(const Rewrite& rewrite, const Setting& setting, const Subject& subject,
                  const std::string& source);

// flatten.cpp
void flatten(Draft& draft, const Setting& setting);
// plain_forms.cpp
void boxes(Draft& draft, const Setting& setting);
void accumulate(Draft& draft, const Setting& setting);
void hoist_loads(Draft& draft, const Setting& setting);
// tiling.cpp
void constants(Draft& draft, const Setting& setting);
void tiling(Draft& draft, const Setting& setting);
void warps(Draft& draft, const Setting& setting);
void vector_width(Draft& draft, const Setting& setting);
// masks.cpp
void skip_masked_blocks(Draft& draft, const Setting& setting);
void mask_edges(Draft& draft, const Setting& setting);
// base_two.cpp
void base_two(Draft& draft, const Setting& setting);
// stage.cpp
void stage(Draft& draft, const Setting& setting);
// staging.cpp
void wgmma(Draft& draft, const Setting& setting);
void copy_ring(Draft& draft, const Setting& setting);
// roles.cpp
void roles(Draft& draft, const Setting& setting);
void ping_pong(Draft& draft, const Setting& setting);
void registers(Draft& draft, const Setting& setting);
void stages(Draft& draft, const Setting& setting);
// overlap.cpp
void overlap_products(Draft& draft, const Setting& setting);
void overlap_softmax(Draft& draft, const Setting& setting);
// order.cpp
void persistent(Draft& draft, const Setting& setting);
void tile_order(Draft& draft, const Setting& setting);
void longest_first(Draft& draft, const Setting& setting);
void stagger(Draft& draft, const Setting& setting);
void multicast(Draft& draft, const Setting& setting);
// epilogue.cpp
void tma_store(Draft& draft, const Setting& setting);

}  // namespace pavo::rewriting

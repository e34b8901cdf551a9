// The values that a search may give a kernel's constants, and the source text that adopts them.
#pragma once

#include <string>
#include <vector>

#include "front/front.h"

namespace pavo::search {

/// Every combination of the declared choices, with a value for every constant. The contract's own
/// comes first, and then those that change the fewest. The constants in `fixed` do not vary.
std::vector<front::Constants> enumerate_choices(const Contract& contract,
                                                const front::Constants& fixed);

/// Whether two builds of a kernel take the same arguments and promise the same.
bool same_contract(const Contract& first, const Contract& second);

/// The module's own file with these defaults for the kernel's constants, and no other change.
std::string with_defaults(const front::Module& module, const std::string& kernel,
                          const front::Constants& values);

}  // namespace pavo::search

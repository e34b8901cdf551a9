// Whether two kernels take the same arguments and promise the same.
#pragma once

#include <optional>

#include "base/finding.h"
#include "ir/contract.h"

namespace pavo {

/// How the message of each such finding starts.
constexpr std::string_view changed_contract = "the contract has changed";

/// The first way in which `changed` is not `original`, as a `type` finding.
///
/// The order of clauses, the names of their variables, `pv.handles` and the list of constants do
/// not count. Nothing is proved here: a clause that is equivalent but spelt otherwise may differ.
std::optional<Finding> contract_difference(const Contract& original, const Contract& changed);

}  // namespace pavo

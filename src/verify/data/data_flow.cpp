#include "verify/data/data_flow.h"

namespace pavo::prover {

void check_data_flow(Session& session) {
  session.undecided(FindingKind::TagMismatch, session.kernel().span, "data flow is not analysed");
}

}  // namespace pavo::prover

#include "verify/verify.h"

#include <array>

#include "verify/analyses.h"
#include "verify/data/data_flow.h"

namespace pavo {
namespace {

using namespace prover;

struct Analysis {
  FindingKind kind;  ///< Of most of its obligations.
  void (*run)(Session&);
};

/// Witnesses are replayed in this order, so that a cause is reported before its effects.
constexpr std::array analyses = {
    Analysis{FindingKind::Arithmetic, check_arithmetic},
    Analysis{FindingKind::Bounds, check_bounds},
    Analysis{FindingKind::Deadlock, check_barriers},
    Analysis{FindingKind::Deadlock, check_pipes},
    Analysis{FindingKind::Deadlock, check_progress},
    Analysis{FindingKind::AsyncUse, check_wgmma_registers},
    Analysis{FindingKind::Race, check_races},
    Analysis{FindingKind::TagMismatch, check_data_flow},
};

void attempt(Session& session, FindingKind kind, const std::function<void()>& analyse) {
  try {
    analyse();
  } catch (const ExprOverflow&) {
    session.undecided(kind, session.kernel().span,
                      "the analysis stopped at a constant that does not fit in 64 bits");
  }
}

}  // namespace

Report verify(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
              const VerifyOptions& options) {
  Session session(kernel, program, target, options);
  bool can_launch = true;
  attempt(session, FindingKind::Vacuous, [&] { can_launch = check_requirements(session); });
  for (const Analysis& analysis : analyses) {
    if (can_launch) attempt(session, analysis.kind, [&] { analysis.run(session); });
  }
  return session.finish();
}

}  // namespace pavo

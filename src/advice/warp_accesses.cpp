#include "advice/warp_accesses.h"

#include <algorithm>
#include <utility>

#include "ir/tile_queries.h"
#include "sim/arithmetic.h"
#include "sim/simulate.h"

namespace pavo::advice {
namespace {

using sim::LaneMask;
using thread::absent;
using thread::Reg;
using thread::Regs;

constexpr int64_t typical_dim = 1024;
/// Two iterations reach the code under `if step > 0`. Deeper loops get one, to bound the work.
constexpr int deepest_repeated_loop = 3;
constexpr int matrix_rows = 8;
constexpr int matrix_row_bytes = 16;

sim::Arguments typical_arguments(const Contract& contract) {
  Witness launch;
  for (const Expr& dim : contract.dims) {
    launch.shape.emplace_back(dim.name(), std::max(typical_dim, dim.range().low));
  }
  for (const ScalarParameter& scalar : contract.scalars) {
    if (!scalar.default_value) launch.scalars.emplace_back(scalar.name, 1);
  }
  return sim::placeholder_arguments(contract, launch);
}

/// Runs a warp's integer arithmetic. Whatever any other instruction writes stays unknown.
class Walker {
 public:
  Walker(const tile::Kernel& kernel, const thread::Program& program, int warp,
         std::vector<WarpAccess>& accesses)
      : program_(program), known_(program.registers.size()), accesses_(accesses) {
    warp_.index = warp;
    warp_.registers = sim::ZeroedArray<sim::Lanes>(program.registers.size());
    for (size_t reg = 0; reg < program.registers.size(); ++reg) {
      const thread::Register& declared = program.registers[reg];
      if (declared.literal && !is_float(declared.dtype))
        set(static_cast<Reg>(reg), *declared.literal);
    }
    const sim::Arguments arguments = typical_arguments(kernel.contract);
    for (size_t i = 0; i < program.arguments.size(); ++i) {
      const LaunchArgument& argument = program.launch.arguments[i];
      if (argument.kind == LaunchArgument::Kind::Integer) {
        set(program.arguments[i], sim::evaluate(argument.value, kernel.contract, arguments));
      } else if (argument.kind == LaunchArgument::Kind::Scalar &&
                 !is_float(kernel.contract.scalars[argument.index].dtype)) {
        set(program.arguments[i], arguments.scalars[argument.index].integer);
      }
    }
  }

  void walk(const thread::Block& block) {
    for (const thread::Instruction& instruction : block) {
      if (warp_.active == 0) return;
      origin_ = instruction.origin;
      std::visit(*this, instruction.action);
    }
  }

  void operator()(const thread::Special& x) {
    set(x.result,
        x.kind == thread::Special::Kind::WarpIndex ? warp_.thread(0) / program_.lanes : 0);
    if (x.kind == thread::Special::Kind::Elected) warp_.registers[x.result][0] = 1;
    if (x.kind != thread::Special::Kind::ThreadIndex) return;
    for (int lane = 0; lane < sim::warp_size; ++lane)
      warp_.registers[x.result][lane] = warp_.thread(lane);
  }

  void operator()(const thread::Move& x) {
    std::vector<std::optional<sim::Lanes>> values;
    for (const Reg source : x.sources) {
      values.push_back(known_[source] ? std::optional(warp_.registers[source]) : std::nullopt);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      known_[x.results[i]] = values[i] && !guessing_;
      if (values[i]) sim::assign(warp_.registers[x.results[i]], *values[i], warp_.active);
    }
  }

  void operator()(const thread::Map& x) {
    const bool known =
        !x.results.empty() && !is_float(program_.registers[x.results[0]].dtype) &&
        std::all_of(x.operands.begin(), x.operands.end(), [&](const Regs& regs) {
          return std::all_of(regs.begin(), regs.end(), [&](Reg reg) { return known_[reg]; });
        });
    if (known) sim::compute(x, program_.registers, warp_);
    for (const Reg result : x.results) known_[result] = known;
  }

  void operator()(const thread::If& x) {
    const LaneMask outer = warp_.active;
    const LaneMask taken = where(x.condition);
    const bool was_guessing = std::exchange(guessing_, guessing_ || !known_[x.condition]);
    warp_.active = taken;
    walk(x.then);
    warp_.active = known_[x.condition] ? outer & ~taken : outer;
    walk(x.otherwise);
    warp_.active = outer;
    guessing_ = was_guessing;
  }

  void operator()(const thread::Loop& x) {
    const LaneMask outer = warp_.active;
    const int iterations = ++depth_ > deepest_repeated_loop ? 1 : 2;
    // Addresses keep their pattern across the lanes wherever a loop over loaded bounds starts.
    warp_.registers[x.counter] = known_[x.start] ? warp_.registers[x.start] : sim::Lanes{};
    known_[x.counter] = known_[x.step];
    for (int iteration = 0; iteration < iterations; ++iteration) {
      sim::Lanes& counter = warp_.registers[x.counter];
      for (int lane = 0; lane < sim::warp_size && known_[x.stop]; ++lane) {
        const int64_t stop = warp_.registers[x.stop][lane];
        if (x.descending ? counter[lane] <= stop : counter[lane] >= stop)
          warp_.active &= ~(1U << lane);
      }
      walk(x.body);
      for (int lane = 0; lane < sim::warp_size; ++lane)
        counter[lane] += warp_.registers[x.step][lane];
    }
    --depth_;
    warp_.active = outer;
  }

  void operator()(const thread::WorkLoop& x) {
    set(x.number, 0);
    walk(x.body);
  }

  void operator()(const thread::Load& x) {
    note(x.address, bytes_of(x.results), where(x.predicate), true);
    for (const Reg result : x.results) known_[result] = false;
  }
  void operator()(const thread::Store& x) {
    note(x.address, bytes_of(x.sources), where(x.predicate));
  }
  void operator()(const thread::Atomic& x) {
    note(x.address, bytes_of({x.source}), where(x.predicate));
  }
  void operator()(const thread::CopyAsync& x) {
    note(x.source, x.bytes, where(x.predicate));
    if (!x.direct) note(x.target, x.bytes, warp_.active);
  }
  void operator()(const thread::LoadMatrix& x) { note_matrices(x.address, x.results); }
  void operator()(const thread::StoreMatrix& x) { note_matrices(x.address, x.sources); }
  void operator()(const auto&) {}

 private:
  void set(Reg reg, int64_t value) {
    warp_.registers[reg].fill(sim::wrapped(program_.registers[reg].dtype, value));
    known_[reg] = true;
  }

  LaneMask where(Reg condition) const {
    return condition != absent && known_[condition] ? warp_.where(condition) : warp_.active;
  }

  int bytes_of(const Regs& regs) const {
    return static_cast<int>(regs.size()) * size_in_bytes(program_.registers[regs.at(0)].dtype);
  }

  void note(const thread::Address& address, int bytes, LaneMask lanes, bool is_load = false) {
    if (lanes == 0 || origin_ == absent || (address.base != absent && !known_[address.base]))
      return;
    WarpAccess access{origin_, address.space, address.tensor, bytes, lanes, {}, is_load};
    if (address.base != absent) access.addresses = warp_.registers[address.base];
    for (int64_t& each : access.addresses) each += address.offset;
    accesses_.push_back(access);
  }

  void note_matrices(const thread::Address& address, const Regs& regs) {
    const size_t rows = regs.size() / 2 * matrix_rows;
    note(address, matrix_row_bytes, static_cast<LaneMask>((uint64_t{1} << rows) - 1));
  }

  const thread::Program& program_;
  sim::Warp warp_;
  std::vector<bool> known_;
  std::vector<WarpAccess>& accesses_;
  tile::OpId origin_ = absent;
  int depth_ = 0;
  /// Under a condition on data both arms run, so what they pass on is not to be believed.
  bool guessing_ = false;
};

}  // namespace

std::vector<WarpAccess> warp_accesses(const tile::Kernel& kernel, const thread::Program& program) {
  std::vector<tile::OpId> roles = tile::roles(kernel);
  if (roles.empty()) roles.push_back(absent);
  std::vector<WarpAccess> accesses;
  try {
    for (const tile::OpId role : roles) {
      const int warp = tile::team_of(kernel, role, program.lanes).first_thread / sim::warp_size;
      Walker(kernel, program, warp, accesses).walk(program.body);
    }
  } catch (const ExprOverflow&) {
    return {};  // A tensor of so many axes has no typical shape.
  }
  return accesses;
}

}  // namespace pavo::advice

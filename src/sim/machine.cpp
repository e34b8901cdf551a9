#include "sim/machine.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "sim/arithmetic.h"

namespace pavo::sim {
namespace {

using Status = Warp::Status;

constexpr int64_t trips_between_forecasts = 8;

/// Whether a race or an early read could be what really lies behind a finding of this kind.
bool is_wrong_value(FindingKind kind) {
  return kind == FindingKind::TagMismatch || kind == FindingKind::Coverage ||
         kind == FindingKind::Uninitialized;
}

bool is_cause_of_wrong_values(FindingKind kind) {
  return kind == FindingKind::Race || kind == FindingKind::AsyncUse ||
         kind == FindingKind::Deadlock;
}

int64_t argument_value(const Run& run, const LaunchArgument& argument) {
  if (argument.kind == LaunchArgument::Kind::Integer) {
    return wrapped(argument.dtype, run.scope(argument.value));
  }
  if (argument.kind != LaunchArgument::Kind::Scalar) return 0;
  const DType dtype = run.kernel.contract.scalars[argument.index].dtype;
  const Scalar& scalar = run.arguments.scalars[argument.index];
  return is_float(dtype) ? encode_float(dtype, static_cast<float>(scalar.real))
                         : wrapped(dtype, scalar.integer);
}

/// Between two values of the loop's counter, for the first active lane.
double trips_of(const Warp& warp, const thread::Loop& loop, Reg from, Reg to) {
  const auto value = [&](Reg reg) {
    return static_cast<double>(warp.registers[reg][first_lane(warp.active)]);
  };
  return (value(to) - value(from)) / value(loop.step);
}

/// Of the innermost loop, if it is as long in each trip of those around it.
double all_trips(const Warp& warp) {
  double product = 1;
  for (const Warp::Frame& frame : warp.frames) {
    const auto* loop = frame.instruction->as<thread::Loop>();
    if (loop != nullptr) product *= std::ceil(trips_of(warp, *loop, loop->start, loop->stop));
  }
  return product;
}

}  // namespace

Machine::Machine(Run& run, Checks* checks)
    : run_(run), checks_(checks), warps_(run.warps_per_cluster()) {
  for (int number = 0; number < run.warps_per_cluster(); ++number) {
    Warp& warp = warps_[number];
    warp.rank = number / run.warps_per_block();
    warp.index = number % run.warps_per_block();
    warp.number = number;
    warp.registers = ZeroedArray<Lanes>(run.program.registers.size());
    load_constants(warp);
  }
  for (int rank = 0; rank < run.program.launch.cluster; ++rank) {
    shared_.emplace_back(run.program.launch.shared_bytes);
  }
}

void Machine::load_constants(Warp& warp) {
  const thread::Program& program = run_.program;
  for (size_t reg = 0; reg < program.registers.size(); ++reg) {
    if (program.registers[reg].literal) warp.registers[reg].fill(*program.registers[reg].literal);
  }
  for (size_t i = 0; i < program.arguments.size(); ++i) {
    if (program.arguments[i] == absent) continue;
    warp.registers[program.arguments[i]].fill(argument_value(run_, program.launch.arguments[i]));
  }
}

void Machine::run_cluster(const std::vector<int64_t>& units) {
  units_ = units;
  const int blocks = run_.program.launch.cluster;
  gates_.assign(gates_per_block * blocks + 1, Gate{});
  mbarriers_.assign(static_cast<size_t>(run_.mbarriers_per_block()) * blocks, Mbarrier{});
  for (Warp& warp : warps_) {
    warp.status = Status::Ready;
    warp.next = 0;
    warp.turn = 0;
    warp.loads_at_commit.clear();
  }
  if (checks_ != nullptr) checks_->begin_cluster(units.size());

  // A wrong value stops only its own warp. The others go on as far as they can, since one of them
  // may show that a race is the cause.
  std::optional<Fault> wrong_value;
  try {
    while (run_first_ready_warp(wrong_value)) {
    }
  } catch (const GaveUp&) {
    if (!wrong_value) throw;
  }
  if (run_.survey != nullptr && run_.survey->found()) throw GaveUp();
  if (wrong_value) throw std::move(*wrong_value);
  const auto exited = [](const Warp& warp) { return warp.status == Status::Exited; };
  if (!std::all_of(warps_.begin(), warps_.end(), exited)) report_hang();
  if (checks_ != nullptr) checks_->end_cluster();
}

/// Low threads go first, so that a witness names the first element and thread that it can.
bool Machine::run_first_ready_warp(std::optional<Fault>& wrong_value) {
  const auto ready = [](const Warp& warp) { return warp.status == Status::Ready; };
  const auto warp = std::find_if(warps_.begin(), warps_.end(), ready);
  if (warp == warps_.end()) return false;
  try {
    resume(*warp);
  } catch (Fault& fault) {
    const FindingKind kind = fault.finding.kind;
    const bool is_final = wrong_value ? is_cause_of_wrong_values(kind) : !is_wrong_value(kind);
    if (is_final && run_.survey == nullptr) throw;
    warp->status = Status::Faulted;
    // An assertion is judged by its last warp, by when the first may have gone on to its effects.
    if (!wrong_value || run_.op_as<tile::AssertTags>(warp->origin) != nullptr)
      wrong_value = std::move(fault);
  }
  return true;
}

void Machine::resume(Warp& warp) {
  const int end = static_cast<int>(run_.code.size());
  gate_opened_ = false;
  if (warp.skimmed_loop != absent) forget_buffers(warp);
  while (warp.status == Status::Ready && !gate_opened_) {
    if (warp.skimmed_loop != absent) warp.next = skimming_->next(warp.next);
    if (warp.next == end) {
      warp.status = Status::Exited;
      if (checks_ != nullptr) checks_->exit(warp);
      return;
    }
    const Step& step = run_.code[warp.next++];
    warp.origin = step.instruction->origin;
    run_.spend(std::max<int64_t>(1, static_cast<int64_t>(step.writes.size())));
    if (step.part != Step::Part::Begin) {
      continue_block(warp, step);
      continue;
    }
    if (checks_ != nullptr) checks_->wgmma_registers.before(warp, step);
    std::visit([&](const auto& action) { execute(warp, action); }, step.instruction->action);
  }
}

void Machine::execute(Warp& warp, const thread::If& branch) {
  need_defined(warp, branch.condition, warp.active, "condition");
  const Step& step = run_.code[warp.next - 1];
  const LaneMask taken = warp.where(branch.condition);
  warp.frames.push_back({step.instruction, warp.active, warp.active & ~taken});
  warp.active = taken;
  if (taken == 0) warp.next = step.partner;
}

void Machine::execute(Warp& warp, const thread::Loop& loop) {
  for (const Reg bound : {loop.start, loop.stop, loop.step}) {
    need_defined(warp, bound, warp.active, "loop bound");
  }
  warp.frames.push_back({run_.code[warp.next - 1].instruction, warp.active, 0, run_.steps});
  assign(warp.registers[loop.counter], warp.registers[loop.start], warp.active);
  test_loop(warp, loop, warp.next - 1);
}

void Machine::execute(Warp& warp, const thread::WorkLoop& loop) {
  warp.frames.push_back({run_.code[warp.next - 1].instruction, warp.active, 0, run_.steps});
  warp.turn = 0;
  deal_work(warp, loop, warp.next - 1);
}

void Machine::continue_block(Warp& warp, const Step& step) {
  if (step.part == Step::Part::Else) {
    warp.active = warp.frames.back().otherwise;
    if (warp.active == 0) warp.next = step.partner;
  } else if (const auto* loop = step.instruction->as<thread::Loop>()) {
    if (Warp::Frame& frame = warp.frames.back(); ++frame.trips % trips_between_forecasts == 0) {
      run_.forecast(frame.entered_at, frame.trips,
                    all_trips(warp) * static_cast<double>(run_.units));
    }
    Lanes& counter = warp.registers[loop->counter];
    for_each_bit(warp.active, [&](int lane) {
      counter[lane] = combine(Function::Add, run_.dtype(loop->counter), counter[lane],
                              warp.registers[loop->step][lane]);
    });
    test_loop(warp, *loop, step.partner);
  } else if (const auto* work = step.instruction->as<thread::WorkLoop>()) {
    run_.forecast(warp.frames.back().entered_at, ++warp.turn, static_cast<double>(run_.units));
    deal_work(warp, *work, step.partner);
  } else {
    warp.active = warp.frames.back().outer;
    warp.frames.pop_back();
  }
}

void Machine::test_loop(Warp& warp, const thread::Loop& loop, int begin) {
  ++warp.progress;
  for_each_bit(warp.active, [&](int lane) {
    const int64_t counter = warp.registers[loop.counter][lane];
    const int64_t stop = warp.registers[loop.stop][lane];
    const int64_t step = warp.registers[loop.step][lane];
    if (loop.descending ? counter <= stop : counter >= stop) {
      warp.active &= ~(LaneMask{1} << lane);
    } else if (loop.descending ? step >= 0 : step <= 0) {
      run_.fail(warp, lane,
                {FindingKind::Arithmetic, text("this loop never ends: its step is {}", step)});
    }
  });
  if (run_.may_skim) choose_pace(warp, loop, begin);
  if (warp.active != 0) {
    warp.next = begin + 1;
    return;
  }
  warp.active = warp.frames.back().outer;
  warp.frames.pop_back();
  warp.next = run_.code[begin].partner + 1;
}

/// Decides whether the trip that is about to begin, if any, is skimmed.
void Machine::choose_pace(Warp& warp, const thread::Loop& loop, int begin) {
  if (warp.skimmed_loop != absent && warp.skimmed_loop != begin) return;
  const bool skims =
      warp.active != 0 && Skimming::skims(trips_of(warp, loop, loop.start, loop.counter),
                                          trips_of(warp, loop, loop.counter, loop.stop));
  if (skims) {
    if (!skimming_) skimming_.emplace(run_);
    run_.skimmed = true;
    warp.skimmed_loop = begin;
    forget_buffers(warp);
  } else if (warp.skimmed_loop == begin) {
    for (const Reg reg : skimming_->losses(begin).registers) {
      checks_->registers.of(warp, reg).fill(Shadows::scalar);
    }
    warp.skimmed_loop = absent;
  }
}

void Machine::forget_buffers(const Warp& warp) {
  for (const int buffer : skimming_->losses(warp.skimmed_loop).buffers)
    checks_->memory.forget(buffer);
}

void Machine::deal_work(Warp& warp, const thread::WorkLoop& loop, int begin) {
  ++warp.progress;
  const int64_t count = warp.registers[loop.count][first_lane(warp.active)];
  if (warp.turn < static_cast<int64_t>(units_.size()) && units_[warp.turn] < count) {
    warp.registers[loop.number].fill(wrapped(run_.dtype(loop.number), units_[warp.turn]));
    warp.next = begin + 1;
    return;
  }
  warp.frames.pop_back();
  warp.next = run_.code[begin].partner + 1;
}

void Machine::need_whole_warp(const Warp& warp) const {
  if (warp.active == all_lanes) return;
  run_.fail(warp, {.kind = FindingKind::Deadlock,
                   .message = "only some threads of a warp get here, but all must",
                   .hint = "move this out of the `if` or loop that depends on the thread",
                   .trail = {{.text = text("thread {} does not get here",
                                           warp.thread(first_lane(~warp.active)))}}});
}

/// The half that comes first waits, and the second acts for both.
void Machine::as_wave(Warp& warp, const std::function<void(Party)>& action) {
  expect(run_.program.lanes == wave_size, "this instruction needs whole waves");
  Warp& other = warps_[warp.number ^ 1];
  if (other.status != Status::AtOtherHalf || other.next != warp.next) {
    warp.status = Status::AtOtherHalf;
    return;
  }
  action(Party(warps_).subspan(warp.number & ~1, 2));
  other.status = Status::Ready;
}

void Machine::need_defined(const Warp& warp, Reg reg, LaneMask lanes, const char* use) const {
  if (checks_ != nullptr && reg != absent) checks_->registers.need_defined(warp, reg, lanes, use);
}

void Machine::execute(Warp& warp, const thread::Special& special) {
  using Kind = thread::Special::Kind;
  for_each_bit(warp.active, [&](int lane) {
    int64_t& value = warp.registers[special.result][lane];
    switch (special.kind) {
      case Kind::ThreadIndex: value = warp.thread(lane); break;
      case Kind::WarpIndex: value = warp.thread(0) / run_.program.lanes; break;
      case Kind::ClusterRank: value = warp.rank; break;
      case Kind::SharedBase: value = shared_base; break;
      case Kind::Elected: value = lane == first_lane(warp.active) ? 1 : 0; break;
    }
  });
}

void Machine::execute(Warp& warp, const thread::Move& move) {
  moved_.resize(std::max(moved_.size(), move.sources.size()));
  for (size_t i = 0; i < move.sources.size(); ++i) moved_[i] = warp.registers[move.sources[i]];
  for (size_t i = 0; i < move.results.size(); ++i) {
    assign(warp.registers[move.results[i]], moved_[i], warp.active);
  }
  if (checks_ != nullptr) checks_->registers.move(warp, move.results, move.sources, 0);
}

void Machine::execute(Warp& warp, const thread::Map& map) {
  // The shadows go first, because a result may replace an operand that they look at.
  if (checks_ != nullptr) checks_->registers.map(warp, map);
  compute(map, run_.program.registers, warp);
}

void Machine::execute(Warp& warp, const thread::Shuffle& shuffle) {
  need_whole_warp(warp);
  if (shuffle.mask == warp_size) {
    return as_wave(warp, [&](Party halves) {
      for (size_t i = 0; i < shuffle.results.size(); ++i) {
        std::tie(halves[0].registers[shuffle.results[i]], halves[1].registers[shuffle.results[i]]) =
            std::pair(halves[1].registers[shuffle.sources[i]],
                      halves[0].registers[shuffle.sources[i]]);
      }
      if (checks_ != nullptr)
        checks_->registers.swap(halves[0], halves[1], shuffle.results, shuffle.sources);
    });
  }
  expect(shuffle.mask >= 0 && shuffle.mask < warp_size, "a shuffle must stay within the warp");
  for (size_t i = 0; i < shuffle.results.size(); ++i) {
    const Lanes source = warp.registers[shuffle.sources[i]];
    for (int lane = 0; lane < warp_size; ++lane) {
      warp.registers[shuffle.results[i]][lane] = source[lane ^ shuffle.mask];
    }
  }
  if (checks_ != nullptr) {
    checks_->registers.move(warp, shuffle.results, shuffle.sources, shuffle.mask);
  }
}

std::string Machine::spell(const Warp& warp, int lane, const thread::Print& print) const {
  std::string line;
  for (size_t i = 0; i < std::max(print.pieces.size(), print.values.size()); ++i) {
    if (i < print.pieces.size()) line += print.pieces[i];
    if (i >= print.values.size()) continue;
    const DType dtype = run_.dtype(print.values[i]);
    const int64_t value = warp.registers[print.values[i]][lane];
    line += is_float(dtype) ? text("{:g}", real_of(dtype, value)) : std::to_string(value);
  }
  return line;
}

void Machine::execute(Warp& warp, const thread::Print& print) {
  if (!run_.options.print) return;
  for_each_bit(warp.active, [&](int lane) { run_.options.print(spell(warp, lane, print)); });
}

void Machine::execute(Warp& warp, const thread::ItemMark& mark) {
  if (mark.coordinates.empty()) checks_->pipes.end_item(warp);
  ++warp.progress;
  warp.item.clear();
  for (const Reg coordinate : mark.coordinates) {
    warp.item.push_back(warp.registers[coordinate][first_lane(warp.active)]);
  }
}

void Machine::execute(Warp& warp, const thread::Check& check) {
  const LaneMask failing = warp.active & ~warp.where(check.holds);
  const auto element = [&](int lane) {
    Index index;
    for (const Reg coordinate : check.element) index.push_back(warp.registers[coordinate][lane]);
    return index;
  };
  if (run_.surveys(warp, check.kind)) {
    for_each_bit(warp.active, [&](int lane) {
      run_.survey->mark("the elements accessed", element(lane), warp.thread(lane),
                        has_lane(failing, lane));
    });
    return;
  }
  if (failing == 0) return;
  need_defined(warp, check.holds, failing, "index");
  const int lane = first_lane(failing);
  Problem problem{
      .kind = check.kind, .message = spell(warp, lane, check.message), .element = element(lane)};
  if (check.kind == FindingKind::Bounds) {
    problem.hint = "mask the access, or state what rules this out with `pv.requires`";
  } else {
    problem.hint = "guard this with an `if`, or state what rules it out with `pv.requires`";
  }
  run_.fail(warp, lane, std::move(problem));
}

void Machine::execute(Warp& warp, const thread::Observe& observe) {
  if (run_.op_as<tile::TmaLoad>(warp.origin) != nullptr) {
    checks_->pipes.multicast(warp, observe.captures);
  } else {
    checks_->assertions.observe(warp, observe);
  }
}

}  // namespace pavo::sim

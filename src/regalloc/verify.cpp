#include "regalloc/verify.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/finding.h"
#include "base/text.h"
#include "regalloc/hazards.h"

namespace pavo::regalloc {
namespace {

using Kind = Violation::Kind;

/// What is wrong with one value's registers, taken alone.
std::optional<std::pair<Kind, Register>> fault_in(const Machine& machine, const Value& value,
                                                  const std::vector<Register>& tuple) {
  if (tuple.empty()) return {{Kind::Missing, {}}};
  const Register first = tuple[0];
  if (tuple != tuple_at(first, value.width)) return {{Kind::Tuple, first}};
  if (value.fixed)
    return first == *value.fixed ? std::nullopt : std::optional(std::pair(Kind::Class, first));
  if (!value.may_use[first.bank]) return {{Kind::Class, first}};
  if (first.number % value.alignment != 0) return {{Kind::Alignment, first}};
  for (const Register place : tuple) {
    if (place.number < 0 || place.number >= value.limit(place.bank, machine.limits[place.bank]))
      return {{Kind::Limit, place}};
    if (std::ranges::count(machine.reserved, place) != 0) return {{Kind::Reserved, place}};
  }
  return std::nullopt;
}

class Verifier {
 public:
  Verifier(const Function& function, const Allocation& allocation, size_t most)
      : function_(function), allocation_(allocation), most_(most) {}

  std::vector<Violation> run() {
    for_each_operand([&](const Instruction& instruction, const Operand& operand) {
      const int value = operand.value;
      if (const auto fault =
              fault_in(function_.machine, function_.values[value], allocation_[value]))
        report({fault->first, value, std::nullopt, fault->second, &instruction});
    });
    // From here on, each value is known by its first register.
    if (!violations_.empty()) return violations_;
    for (const std::vector<Register>& tuple : allocation_) firsts_.push_back(tuple[0]);

    for_each_operand([&](const Instruction& instruction, const Operand& read) {
      if (!read.tied_to) return;
      const Operand& write = instruction.operands[*read.tied_to];
      if (place_of(write) != place_of(read))
        report({Kind::Tied, write.value, read.value, place_of(write), &instruction});
    });
    for_each_hazard(Liveness(function_), [&](const Hazard& hazard) { check(hazard); });
    return violations_;
  }

 private:
  template <typename Visit>
  void for_each_operand(const Visit& visit) const {
    for (const Block& block : function_.blocks) {
      for (const Instruction& instruction : block.instructions) {
        for (const Operand& operand : instruction.operands) visit(instruction, operand);
      }
    }
  }

  Register place_of(const Operand& operand) const { return firsts_[operand.value] + operand.first; }

  void check(const Hazard& hazard) {
    const Operand& write = hazard.write;
    const Register first = firsts_[write.value];
    Components changed = write.components();
    if (write.copy_of && place_of(hazard.instruction.operands[*write.copy_of]) == place_of(write))
      changed &= ~hazard.copied;
    for (const Part& other : hazard.others) {
      const int distance = firsts_[other.value].number - first.number;
      if (std::abs(distance) >= widest_value || firsts_[other.value].bank != first.bank) continue;
      const Components hit =
          changed & (distance >= 0 ? other.components << distance : other.components >> -distance);
      if (hit == 0 || other.value == write.value) continue;
      const Kind kind = hazard.kind == Hazard::Kind::EarlyClobber ? Kind::EarlyClobber
                        : hazard.kind == Hazard::Kind::IdleLanes  ? Kind::IdleLanes
                                                                  : Kind::Overlap;
      report({kind, write.value, other.value, first + std::countr_zero(hit), &hazard.instruction});
    }
  }

  void report(const Violation& violation) {
    const int other = violation.other.value_or(-1);
    if (violations_.size() < most_ && reported_.insert(std::minmax(violation.value, other)).second)
      violations_.push_back(violation);
  }

  const Function& function_;
  const Allocation& allocation_;
  size_t most_;
  std::vector<Register> firsts_;
  std::vector<Violation> violations_;
  std::set<std::pair<int, int>> reported_;
};

}  // namespace

std::vector<Violation> verify(const Function& function, const Allocation& allocation, size_t most) {
  expect(allocation.size() == function.values.size(), "the allocation is of another function");
  expect(most > 0, "a verifier that may report nothing would accept anything");
  return Verifier(function, allocation, most).run();
}

std::string_view name(Violation::Kind kind) {
  constexpr std::array<std::string_view, 10> names = {
      "missing",  "tuple", "class",   "alignment",     "limit",
      "reserved", "tied",  "overlap", "early-clobber", "idle-lanes"};
  return names[static_cast<size_t>(kind)];
}

std::string describe(const Function& function, const Violation& violation, Naming naming) {
  const Value& value = function.values[violation.value];
  const std::string first = name(function, violation.value, naming);
  const std::string second = violation.other ? name(function, *violation.other, naming) : "";
  const std::string place = name(violation.place);
  switch (violation.kind) {
    case Kind::Missing: return text("`{}` has no register", first);
    case Kind::Tuple:
      return text("`{}` needs exactly {} consecutive registers from {}", first, value.width, place);
    case Kind::Class: return text("`{}` is in {}, which is not of its class", first, place);
    case Kind::Alignment:
      return text("`{}` begins at {}, and must begin at a multiple of {}", first, place,
                  value.alignment);
    case Kind::Limit: {
      const Bank bank = violation.place.bank;
      return text("`{}` takes {}, and only {} such registers are there while it lives", first,
                  place, value.limit(bank, function.machine.limits[bank]));
    }
    case Kind::Reserved: return text("`{}` takes {}, which is reserved", first, place);
    case Kind::Tied:
      return text("`{}` is written in {}, and must share that with `{}`, to which it is tied",
                  first, place, second);
    case Kind::Overlap: return text("writing `{}` overwrites `{}` in {}", first, second, place);
    case Kind::EarlyClobber:
      return text("`{}` is written early, over `{}` in {}, which this instruction reads", first,
                  second, place);
    case Kind::IdleLanes:
      return text(
          "`{}` is written in every lane, and lanes that are switched off still hold `{}` in {}",
          first, second, place);
  }
  throw InternalError("unknown kind of violation");
}

}  // namespace pavo::regalloc

#include "graph/scope.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "graph/promises.h"

namespace pavo::graph {
namespace {

/// A longer expression gets a variable.
constexpr size_t longest_inlined = 48;

Expr verbatim(std::string spelling) { return Expr::variable(std::move(spelling)); }

bool mentions(const Exprs& exprs, const Expr& variable) {
  return std::ranges::any_of(exprs, [&](const Expr& each) { return contains(each, variable); });
}

int times_used(const Group& group, int step) {
  int times = 0;
  for (const Step& each : group.steps) times += std::ranges::count(each.operands, step);
  return times;
}

}  // namespace

void Lines::open(const std::string& line) {
  add(line);
  ++depth_;
}

std::string Lines::define(const std::string& value) {
  std::string name = pavo::text("v{}", variables_++);
  add(name + " = " + value);
  return name;
}

Scope::Scope(const Computation& group, Frame frame, Lines& lines, bool widens, std::string reduced)
    : group_(group),
      frame_(std::move(frame)),
      lines_(lines),
      widens_(widens),
      reduced_(std::move(reduced)) {}

std::string Scope::value(int step) {
  if (const auto found = known_.find(step); found != known_.end()) return found->second;
  std::string spelling = spell(step);
  const Step::Kind kind = group_.steps[step].kind;
  const bool is_short =
      kind == Step::Kind::Constant || spelling.find_first_of(" (") == std::string::npos;
  if (!is_short && (kind == Step::Kind::Load || spelling.size() > longest_inlined ||
                    times_used(group_, step) > 1))
    spelling = lines_.define(spelling);
  return known_[step] = spelling;
}

std::string Scope::value_or(int step, const TiledAxis& axis, double fill) {
  std::string spelling = value(step);
  if (!axis.is_ragged() || (fill == 0 && padded_load(group_, step) != nullptr)) return spelling;
  return text("pv.where({}, {}, {})", mask({axis.axis.variable}, Expr::truth(true)), spelling,
              literal(fill, group_.steps[step].dtype));
}

void Scope::store(const std::string& value) {
  const Exprs& index = group_.place;
  const std::string place =
      text("out[{}]", join(index, ", ", [&](const Expr& each) { return integer(each); }));
  const std::string masked = mask(index, group_.is_stored);
  lines_.add(is_tile(index) || !masked.empty() ? text("pv.store({}, {}{})", place, value,
                                                      masked.empty() ? "" : ", mask=" + masked)
                                               : text("{} = {}", place, value));
}

std::string Scope::spell(int number) {
  const Step& step = group_.steps[number];
  switch (step.kind) {
    case Step::Kind::Load: return load(step);
    case Step::Kind::Constant: return literal(step.constant, step.dtype);
    case Step::Kind::Index: return integer(step.expr);
    case Step::Kind::Choice: return choice(number);
    case Step::Kind::Reduced: return reduced_;
    case Step::Kind::Map: break;
  }
  std::array<std::string, 3> operands;
  for (size_t i = 0; i < step.operands.size(); ++i)
    operands.at(i) = operand(step.operands[i], step.function->is_operator);
  const Step::Kind first = group_.steps[step.operands[0]].kind;
  // A Python number has no methods.
  if (step.function->name == "to_float" &&
      (first == Step::Kind::Constant || first == Step::Kind::Index))
    return text("1.0 * {}", operands[0]);
  return format_arguments(step.function->spelling,
                          fmt::make_format_args(operands[0], operands[1], operands[2]));
}

std::string Scope::operand(int step, bool needs_brackets) {
  const std::string spelling = value(step);
  int depth = 0;
  bool is_atom = !spelling.starts_with('-') && !spelling.starts_with('~');
  for (const char each : spelling) {
    depth += (each == '(' || each == '[' ? 1 : 0) - (each == ')' || each == ']' ? 1 : 0);
    is_atom &= each != ' ' || depth > 0;
  }
  return needs_brackets && !is_atom ? "(" + spelling + ")" : spelling;
}

std::string Scope::load(const Step& step) {
  for (const int lookup : step.operands) value(lookup);
  const Access& access = group_.accesses[step.access];
  const auto spelt = [&](const Expr& each) { return integer(each); };
  std::string spelling = text("{}[{}]", access.name, join(access.index, ", ", spelt));
  const std::string masked = mask(access.index, step.expr);
  if (is_tile(access.index) || !masked.empty()) {
    spelling = text("pv.load({}{})", spelling, masked.empty() ? "" : ", mask=" + masked);
  }
  const bool is_narrow = is_float(step.dtype) && step.dtype != DType::F32;
  return widens_ && is_narrow ? spelling + ".to(pv.f32)" : spelling;
}

std::string Scope::choice(int number) {
  const Step& step = group_.steps[number];
  std::string then = value(step.operands[0]);
  if (padded_load(group_, number) != nullptr) return then;
  return text("pv.where({}, {}, {})", condition(step.expr), then, value(step.operands[1]));
}

bool Scope::is_tile(const Exprs& exprs) const {
  return std::ranges::any_of(
      frame_, [&](const TiledAxis& each) { return mentions(exprs, each.axis.variable); });
}

std::string Scope::mask(Exprs index, const Expr& guard) {
  std::vector<std::string> parts;
  index.push_back(guard);
  for (const TiledAxis& each : frame_) {
    if (each.is_ragged() && mentions(index, each.axis.variable))
      parts.push_back(text("{} < {}", integer(each.axis.variable), each.axis.extent));
  }
  const bool is_conjunction = guard.kind() == Expr::Kind::And;
  for (const Expr& each : is_conjunction ? guard.operands() : Exprs{guard}) {
    if (!each.is_true()) parts.push_back(condition(each));
  }
  if (parts.size() == 1) return parts[0];
  return join(parts, " & ", [](const std::string& part) { return "(" + part + ")"; });
}

std::string Scope::integer(const Expr& expr) {
  ExprMap<Expr> spellings;
  for (int place = 0; const TiledAxis& each : frame_) {
    std::vector<std::string> subscripts(frame_.size(), "None");
    subscripts[place++] = ":";
    const std::string& name = each.axis.variable.name();
    spellings[each.axis.variable] =
        verbatim(frame_.size() == 1 ? name : text("{}[{}]", name, join(subscripts)));
  }
  for (int step = 0; step < std::ssize(group_.steps); ++step) {
    if (group_.steps[step].kind != Step::Kind::Load) continue;
    for (const Expr& lookup : collect(expr, Expr::Kind::Apply)) {
      if (lookup.name() == group_.accesses[group_.steps[step].access].name && known_.contains(step))
        spellings[lookup] = verbatim(known_[step]);
    }
  }
  return to_string(rewrite(substitute(expr, spellings), [](const Expr& each) {
    if (each.kind() != Expr::Kind::Min && each.kind() != Expr::Kind::Max) return each;
    return verbatim(
        text("pv.{}({})", each.kind() == Expr::Kind::Min ? "minimum" : "maximum",
             join(each.operands(), ", ", [](const Expr& side) { return to_string(side); })));
  }));
}

std::string Scope::condition(const Expr& expr) {
  const auto bracketed = [&](const Expr& each) { return "(" + condition(each) + ")"; };
  if (expr.kind() == Expr::Kind::And) return join(expr.operands(), " & ", bracketed);
  if (expr.kind() == Expr::Kind::Or) return join(expr.operands(), " | ", bracketed);
  if (expr.kind() == Expr::Kind::Not) return "~" + bracketed(expr.operands()[0]);
  return expr.is_constant() ? literal(expr.value(), DType::Bool) : integer(expr);
}

}  // namespace pavo::graph

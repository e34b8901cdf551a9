#include "training/reward/ssa/builder.h"

#include <algorithm>

namespace pavo::reward::ssa {
namespace {

constexpr size_t largest_program = 2'000'000;

}  // namespace

std::vector<Function> convert(const syntax::Block& body) {
  Builder::Program program;
  Builder::build(program, nullptr, {"<module>", 1}, body);
  return std::move(program.functions);
}

Builder::Builder(Program& program, Builder* parent, Function header)
    : program_(program),
      parent_(parent),
      number_(static_cast<int>(program.functions.size())),
      function_(std::move(header)),
      line_(function_.line) {
  program.functions.emplace_back();
}

int Builder::build(Program& program, Builder* parent, Function header, const syntax::Block& body) {
  Builder self(program, parent, std::move(header));
  Names& names = self.names_;
  names.add(body);
  self.emit(Op::Block);
  self.undefined_ = self.emit(Op::Undefined);
  if (parent == nullptr) self.emit(Op::Share, {self.emit(Op::Unknown)}, raised);
  if (parent == nullptr)
    names.bound.insert(names.written_inside.begin(), names.written_inside.end());
  for (const std::string_view name : names.bound) {
    if (parent == nullptr) {
      // Until the top level binds a name, it means the built-in.
      self.variables_[name] = self.emit(Op::External, {}, name);
      if (names.written_inside.contains(name)) self.emit(Op::Share, {self.variables_[name]}, name);
    } else if (!names.global.contains(name) && !names.nonlocal.contains(name)) {
      self.variables_[name] = self.undefined_;
    }
  }
  if (parent != nullptr) self.published_ = self.variables_;
  for (int i = 0; const syntax::Parameter& parameter : self.function_.parameters) {
    self.variables_[parameter.name] = self.undefined_;
    self.bind(parameter.name, self.emit(Op::Parameter, {}, parameter.name, i++));
  }
  self.execute(body);
  self.returns_.push_back(self.here(self.emit(Op::Literal, {}, "None")));
  const int result = self.join(self.returns_);
  self.publish();
  self.emit(Op::Copy, {result});
  for (const std::string_view name : names.mentioned) self.function_.mentions.emplace(name);
  program.functions[self.number_] = std::move(self.function_);
  return self.number_;
}

int Builder::emit(Op op, std::vector<int> operands, std::string_view text, int number) {
  program_.size += 1 + operands.size() + (op == Op::Block ? variables_.size() / 8 : 0);
  if (program_.size > largest_program) throw TooComplex("it is too long");
  function_.code.push_back({op, std::move(operands), std::string(text), number, {}, line_});
  return static_cast<int>(function_.code.size()) - 1;
}

int Builder::join(const std::vector<Path>& paths) {
  const auto each = [&](const auto& part) {
    std::vector<int> parts;
    for (const Path& path : paths) parts.push_back(part(path));
    return parts;
  };
  block_ = emit(Op::Block, each([](const Path& path) { return path.block; }));
  variables_ = paths.back().variables;
  for (auto& [name, value] : variables_) {
    const auto version = [&, name = name](const Path& path) {
      const auto found = path.variables.find(name);
      return found == path.variables.end() ? undefined_ : found->second;
    };
    const auto differs = [&, value = value](const Path& path) { return version(path) != value; };
    if (std::ranges::any_of(paths, differs)) value = emit(Op::Phi, each(version));
  }
  if (paths[0].value < 0) return -1;
  return emit(Op::Phi, each([](const Path& path) { return path.value; }));
}

int Builder::assume(const Path& fork, int condition, bool truth) {
  block_ = emit(Op::Block, {fork.block});
  variables_ = fork.variables;
  return emit(Op::Assume, {condition}, {}, truth ? 1 : 0);
}

void Builder::leave(std::vector<Path>& paths, int value) {
  paths.push_back(here(value));
  block_ = emit(Op::Block, {block_});
  emit(Op::Stop);
}

std::pair<int, std::vector<Builder::Path>> Builder::repeat(const Names::Set& assigned,
                                                           const Action& body) {
  function_.has_loop = true;
  const int header = block_ = emit(Op::Block, {block_});
  Variables phis;
  for (auto& [name, value] : variables_) {
    if (assigned.contains(name)) phis[name] = value = emit(Op::Phi, {value});
  }
  loops_.emplace_back();
  body();
  Loop loop = std::move(loops_.back());
  loops_.pop_back();
  loop.continues.push_back(here());
  join(loop.continues);
  function_.code[header].operands.push_back(block_);
  for (const auto& [name, phi] : phis) function_.code[phi].operands.push_back(variables_[name]);
  return {block_, std::move(loop.breaks)};
}

std::vector<Builder::Path> Builder::iterate(int iterable, const Expression& target, Names names,
                                            const Action& body) {
  names.bind(target);
  Path header;
  int element = 0;
  auto [latch, breaks] = repeat(names.bound, [&] {
    join({header = here()});
    assign(target, element = emit(Op::Element, {iterable}));
    body();
  });
  const Variables after_round = variables_;
  join({header});
  emit(Op::Exhausted, {iterable, element, latch});
  for (auto& [name, value] : variables_) {
    const auto last = after_round.find(name);
    if (last != after_round.end() && last->second != value && names.mentioned.contains(name))
      value = emit(Op::Final, {iterable, value, last->second});
  }
  return std::move(breaks);
}

const Builder* Builder::owner_of(std::string_view name) const {
  const Builder* scope = this;
  while (scope->parent_ != nullptr &&
         (names_.global.contains(name) || !scope->variables_.contains(name))) {
    scope = scope->parent_;
  }
  return scope->variables_.contains(name) ? scope : nullptr;
}

int Builder::read(std::string_view name) {
  const Builder* owner = owner_of(name);
  std::vector<int> meanings;
  if (!classes_.empty() && classes_.back().names.bound.contains(name)) {
    meanings.push_back(emit(Op::Attribute, {classes_.back().value}, name));
  }
  if (owner == this && !names_.written_inside.contains(name)) {
    meanings.push_back(variables_[name]);
  } else if (owner != nullptr) {
    meanings.push_back(emit(Op::Load, {}, name, owner->number_));
  } else {
    meanings.push_back(emit(Op::External, {}, name));
    for (const std::string& module : program_.starred_modules) {
      meanings.push_back(emit(Op::External, {}, module + "." + std::string(name)));
    }
  }
  if (meanings.size() == 1) return meanings[0];
  std::vector<Path> paths;
  for (const int meaning : meanings) paths.push_back(here(meaning));
  return join(paths);
}

void Builder::bind(std::string_view name, int value) {
  if (function_.code[value].op != Op::Parameter) value = emit(Op::Copy, {value}, name);
  const Builder* owner = owner_of(name);
  if (!classes_.empty() && classes_.back().names.bound.contains(name)) {
    emit(Op::SetAttribute, {classes_.back().value, value}, name);
  } else if (owner != nullptr && owner->names_.written_inside.contains(name)) {
    emit(Op::Share, {value}, name, owner->number_);
  } else {
    variables_[name] = value;
    if (names_.read_inside.contains(name))
      emit(Op::Store, {published_[name] = value}, name, number_);
    may_raise();
  }
}

void Builder::publish() {
  for (const auto& [name, value] : variables_) {
    if (!names_.read_inside.contains(name) || names_.written_inside.contains(name)) continue;
    if (published_[name] != value) emit(Op::Store, {published_[name] = value}, name, number_);
  }
}

std::vector<Builder::Path> Builder::attempt(const Action& body) {
  raises_.emplace_back();
  may_raise();
  body();
  std::vector<Path> paths = std::move(raises_.back());
  raises_.pop_back();
  if (!raises_.empty()) raises_.back().insert(raises_.back().end(), paths.begin(), paths.end());
  return paths;
}

/// The block ends here, so that a handler does not learn what later checks establish.
void Builder::may_raise() {
  if (raises_.empty()) return;
  raises_.back().push_back(here());
  block_ = emit(Op::Block, {block_});
}

}  // namespace pavo::reward::ssa

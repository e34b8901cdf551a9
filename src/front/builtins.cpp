#include "front/builtins.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "front/suggest.h"

namespace pavo::front {
namespace {

struct Formal {
  std::string name;
  Passing passing = Passing::Value;
  size_t stars = 0;
  bool optional = false;
  bool keyword_only = false;
};

std::vector<Formal> formals_of(const Builtin& builtin) {
  std::vector<Formal> formals;
  bool keyword_only = false;
  for (std::string_view rest = builtin.signature; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(word.size() + 2, rest.size()));
    Formal formal{std::string(word)};
    std::erase_if(formal.name, [](char c) { return c == '*' || c == '&' || c == '?' || c == '='; });
    formal.passing = word[0] == '&'   ? Passing::Place
                     : word[0] == '?' ? Passing::Claim
                                      : Passing::Value;
    formal.stars = std::count(word.begin(), word.end(), '*');
    formal.optional = word.ends_with('=') || formal.stars > 0;
    formal.keyword_only = std::exchange(keyword_only, keyword_only || formal.stars > 0);
    if (!formal.name.empty()) formals.push_back(formal);
  }
  return formals;
}

/// The parameter that takes the argument with this name, or else at this position; or null.
const Formal* formal_for(const std::vector<Formal>& formals, std::string_view name,
                         size_t position) {
  for (size_t i = 0; i < formals.size(); ++i) {
    const Formal& formal = formals[i];
    const bool by_position =
        formal.stars == 1 || (formal.stars == 0 && i == position && !formal.keyword_only);
    const bool by_name = formal.stars == 2 || (formal.stars == 0 && formal.name == name);
    if (name.empty() ? by_position : by_name) return &formal;
  }
  return nullptr;
}

struct Entry {
  Owner owner;
  std::string_view name;
  Object value;
};

std::vector<Entry> all_entries() {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::vector<Entry> entries = {
      {Owner::Pavo, "In", Annotation{Access::In}},
      {Owner::Pavo, "Out", Annotation{Access::Out}},
      {Owner::Pavo, "InOut", Annotation{Access::InOut}},
      {Owner::Pavo, "Const", Annotation{}},
      {Owner::Pavo, "inf", Real{infinity}},
      {Owner::Pavo, "garbage", Tags{{{1, TagCase::Kind::Garbage}}}},
      {Owner::Math, "inf", Real{infinity}},
      {Owner::Math, "pi", Real{std::numbers::pi}},
      {Owner::Math, "e", Real{std::numbers::e}},
  };
  for (int i = 0; i < static_cast<int>(DType::Index); ++i) {
    const auto dtype = static_cast<DType>(i);
    entries.push_back({Owner::Pavo, name(dtype), ElementType{dtype}});
  }
  for (const auto table :
       {python_builtins(), tile_builtins(), hardware_builtins(), barrier_builtins(),
        contract_builtins(), offsets_builtins(), program_builtins()}) {
    for (const Builtin& row : table)
      entries.push_back({row.owner, row.name, BuiltinFunction{&row}});
  }
  return entries;
}

const std::vector<Entry>& entries() {
  static const std::vector<Entry> list = all_entries();
  return list;
}

}  // namespace

std::optional<Object> find_builtin(Owner owner, std::string_view name) {
  for (const Entry& entry : entries()) {
    if (entry.owner == owner && entry.name == name) return entry.value;
  }
  return std::nullopt;
}

std::vector<std::string> builtin_names(Owner owner) {
  std::vector<std::string> names;
  for (const Entry& entry : entries()) {
    if (entry.owner == owner) names.emplace_back(entry.name);
  }
  return names;
}

std::vector<std::string> parameter_names(const Builtin& builtin) {
  std::vector<std::string> names;
  for (const Formal& formal : formals_of(builtin)) names.push_back(formal.name);
  return names;
}

Passing passing_of(const Builtin& builtin, std::string_view name, size_t position) {
  const std::vector<Formal> formals = formals_of(builtin);
  const Formal* formal = formal_for(formals, name, position);
  return formal != nullptr ? formal->passing : Passing::Value;
}

Call::Call(Interpreter& interpreter, Builder& builder, const BuiltinFunction& function,
           const Arguments& arguments, const syntax::Expression& syntax)
    : interpreter(interpreter), builder(builder), syntax(syntax), self(function.self) {
  match(*function.builtin, arguments);
}

void Call::match(const Builtin& builtin, const Arguments& arguments) {
  const std::vector<Formal> formals = formals_of(builtin);
  const auto refuse = [&](const Span& span, const std::string& problem, const std::string& name) {
    std::string signature(builtin.signature);
    std::erase_if(signature, [](char c) { return c == '&' || c == '?'; });
    throw UserError(FindingKind::Type, span, text("`{}` {}", builtin.name, problem),
                    suggest(name, parameter_names(builtin),
                            text("it is called as {}({})", builtin.name, signature)));
  };
  const auto is_given = [](const Arguments& list, const std::string& name) {
    return std::any_of(list.begin(), list.end(), [&](const Argument& x) { return x.name == name; });
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, value, span] = arguments[i];
    const Formal* formal = formal_for(formals, name, i);
    if (formal == nullptr) {
      refuse(span,
             name.empty() ? "is given too many arguments" : text("has no parameter `{}`", name),
             name);
    }
    if (formal->stars == 1) {
      rest.push_back(value);
      continue;
    }
    Arguments& list = formal->stars == 2 ? keywords : named_;
    const std::string& key = formal->stars == 2 ? name : formal->name;
    if (is_given(list, key)) refuse(span, text("is given `{}` twice", key), "");
    list.push_back({key, value, span});
  }
  for (const Formal& formal : formals) {
    if (formal.optional || has(formal.name)) continue;
    refuse(builder.span,
           text("is {} `{}`", is_given(named_, formal.name) ? "given None for" : "not given",
                formal.name),
           "");
  }
}

Object Call::operator[](std::string_view name) const {
  for (const Argument& argument : named_) {
    if (argument.name == name) return argument.value;
  }
  return {};
}

void Call::fail(std::string_view name, std::string message, std::string hint,
                FindingKind kind) const {
  for (const Argument& argument : named_) {
    if (argument.name == name) builder.span = argument.span;
  }
  builder.fail(std::move(message), std::move(hint), kind);
}

void Call::fail_kind(std::string_view name, std::string_view expected, std::string hint) const {
  fail(name, text("`{}` must be {}, but is {}", name, expected, builder.describe((*this)[name])),
       std::move(hint));
}

int Call::constant(std::string_view name, int least, int otherwise) const {
  if (!has(name)) return otherwise;
  const std::optional<int64_t> value = literal((*this)[name]);
  if (!value) {
    fail_kind(name, "an integer that is known at compile time",
              "use a literal, a module constant or a pv.Const parameter");
  }
  if (*value < least || *value > largest_dim) {
    fail_kind(name, *value < least ? text("at least {}", least) : "below 2**31",
              "check the constants that it is made from");
  }
  return static_cast<int>(*value);
}

bool Call::flag(std::string_view name) const { return constant(name, 0) != 0; }

std::string Call::string(std::string_view name, const std::string& otherwise) const {
  if (!has(name)) return otherwise;
  const Object value = (*this)[name];
  if (value.as<String>() == nullptr) fail_kind(name, "a string", "write it in quotes");
  return value.as<String>()->value;
}

DType Call::dtype(std::string_view name, DType otherwise) const {
  if (!has(name)) return otherwise;
  const Object value = (*this)[name];
  if (value.as<ElementType>() == nullptr) {
    fail_kind(name, "a dtype", "write one such as pv.f32, and check the order of the arguments");
  }
  return value.as<ElementType>()->dtype;
}

Objects Call::items(std::string_view name) const {
  const Object value = (*this)[name];
  return value.as<Tuple>() != nullptr ? value.as<Tuple>()->items : Objects{value};
}

Shape Call::shape(std::string_view name) const {
  Shape shape;
  for (const Object& item : items(name)) {
    const int64_t extent = literal(item).value_or(0);
    if (extent < 1 || extent > largest_dim) {
      fail(name,
           text("`{}` must hold positive constants, but has {}", name, builder.describe(item)),
           "shapes are fixed at compile time: use literals, module constants or pv.Const "
           "parameters");
    }
    shape.push_back(extent);
  }
  return shape;
}

void Call::require_block_scope(std::string_view what) const {
  const bool at_top =
      builder.enclosing.empty() || builder.enclosing == std::vector{Construct::Grid};
  if (builder.mode == Mode::Device && at_top) return;
  builder.fail(
      text("{} must be made in a kernel, outside its roles, loops and run-time branches", what),
      "make it just before the grid loop");
}

}  // namespace pavo::front

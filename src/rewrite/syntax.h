// Reading and making the syntax that rewrites work on. `pv` always means Pavo here.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/text.h"
#include "syntax/outline.h"
#include "syntax/print.h"

namespace pavo::rewriting {

using syntax::Block;
using syntax::Expression;
using syntax::Operator;
using syntax::print;
using syntax::Statement;
using Kind = Expression::Kind;
using Names = std::set<std::string>;

// Making. Each `{}` takes text as it is, or an expression as one operand:
// `code("{} * BN", sum)` is `(a + b) * BN`.

std::string spliced(const Expression& expression);
template <typename Plain>
const Plain& spliced(const Plain& plain) {
  return plain;
}

template <typename... Parts>
std::string splice(std::string_view pattern, const Parts&... parts) {
  const auto format = [&](const auto&... each) {
    return format_arguments(pattern, fmt::make_format_args(each...));
  };
  return format(spliced(parts)...);
}
template <typename... Parts>
Expression code(std::string_view pattern, const Parts&... parts) {
  return syntax::parse_expression(splice(pattern, parts...));
}
template <typename... Parts>
Block lines(std::string_view pattern, const Parts&... parts) {
  return syntax::parse_statements(splice(pattern, parts...));
}
template <typename... Parts>
Statement line(std::string_view pattern, const Parts&... parts) {
  return lines(pattern, parts...).at(0);
}

// Calls.

/// `pv.function(...)`.
bool is_call(const Expression& expression, std::string_view function);
/// `anything.method(...)`.
bool is_method(const Expression& expression, std::string_view method);
/// A statement that is only such a call.
bool is_call(const Statement& statement, std::string_view function);
bool is_method(const Statement& statement, std::string_view method);
const Expression& receiver(const Expression& method_call);

/// The argument at this position or with this name. Null if it is left out, or is `None`.
const Expression* argument(const Expression& call, size_t position, std::string_view name);
Expression* argument(Expression& call, size_t position, std::string_view name);
const Expression* option(const Expression& call, std::string_view name);
void set_option(Expression& call, const std::string& name, const Expression& value);
void remove_option(Expression& call, std::string_view name);

// Other forms.

bool is_binary(const Expression& expression, Operator op);
/// `name = value`: the name, or else empty.
std::string assigned_name(const Statement& statement);
/// `x` without any `.T`, and whether it was transposed.
std::pair<const Expression*, bool> untransposed(const Expression& x);
Expression transposed(const Expression& x, bool flips);
/// The items of a tuple; anything else is its own one item.
std::vector<const Expression*> items_of(const Expression& expression);

// Walking.

/// Parents first. What `visit` puts in a parent's place is walked too.
void walk(Expression& expression, const std::function<void(Expression&)>& visit);
void walk(Statement& statement, const std::function<void(Expression&)>& visit);
void walk(Block& block, const std::function<void(Expression&)>& visit);
/// This block, and then each inside it.
void walk_blocks(Block& block, const std::function<void(Block&)>& visit);
void walk_statements(const Block& block, const std::function<void(const Statement&)>& visit);

using Test = std::function<bool(const Expression&)>;
bool contains(const Expression& expression, const Test& test);
bool contains(const Statement& statement, const Test& test);
/// Whether `pv.function` is called anywhere in it.
bool calls(const Statement& statement, std::string_view function);
bool has_product(const Statement& statement);

// Variables.

Names reads(const Expression& expression);
Names reads(const Statement& statement);
Names writes(const Statement& statement);
bool overlap(const Names& first, const Names& second);

using Replacements = std::map<std::string, Expression>;
/// Of free names, assigned ones too.
void substitute(Expression& expression, const Replacements& replacements);
void substitute(Statement& statement, const Replacements& replacements);

// Editing a block.

/// Puts `with` in the place of `count` statements. It takes over the first one's comments.
void replace(Block& block, size_t position, size_t count, Block with);
void insert(Block& block, size_t position, Block statements);
void append(Block& block, Block statements);

}  // namespace pavo::rewriting

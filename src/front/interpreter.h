// Walks a kernel's syntax tree, working out what it can and emitting operations for the rest.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "front/builder.h"
#include "front/files.h"

namespace pavo::front {

using Variables = std::map<std::string, Object>;

struct Scope {
  const KernelFile* file = nullptr;
  Scope* parent = nullptr;
  Variables variables;
};

struct Argument {
  std::string name;  ///< Empty if positional.
  Object value;
  Span span;
};
using Arguments = std::vector<Argument>;

class Interpreter {
 public:
  explicit Interpreter(Builder& builder) : builder_(builder) {}

  /// Evaluates a constant expression at the top level of a file.
  Object evaluate_constant(const KernelFile& file, const syntax::Expression& expression);
  void run_kernel(const KernelFile& file, const syntax::Statement& kernel, Variables parameters);
  /// Inlines a helper or a lambda. `caller` is what the spans inside it will point back to.
  Object inline_call(const Closure& closure, const Arguments& arguments,
                     std::shared_ptr<const Span> caller);
  /// The items of a tuple or of a constant range.
  Objects items_of(const Object& iterable);

 private:
  using Expression = syntax::Expression;
  using Statement = syntax::Statement;
  using Thunk = std::function<Object()>;

  struct Frame {
    Scope* scope = nullptr;
    std::shared_ptr<const Span> caller;
    size_t enclosing = 0;  ///< How many run-time constructs were open when it began.
    std::optional<Object> returned;
  };

  /// Makes `span` the place that operations and errors point to.
  const Span& at(const Span& span);
  Scope* new_scope(const KernelFile* file, Scope* parent);
  /// Counts a step and a level of recursion while it lives, so that reading a kernel always ends.
  Override<int> descend(const Span& span);
  void spend(int64_t steps, const Span& span);
  /// Refuses a value that holds too much, and counts the work of copying or comparing it.
  void weigh(const Object& value, const Span& span);

  // names.cpp
  Object look_up(const std::string& name);
  std::optional<Object> global(const KernelFile& file, const std::string& name);
  Object bound_value(const KernelFile& file, const syntax::Binding& binding);
  Object module_member(const Namespace& module, const std::string& name);
  Object attribute(const Object& object, const std::string& name);
  /// In the predicate of an assertion, a run-time integer becomes one of its variables.
  Object captured(Object object);

  // expressions.cpp
  Object evaluate(const Expression& expression);
  /// As `evaluate`, but `t[i, j]` is the element's place and not its value.
  Object evaluate_place(const Expression& expression);
  Object evaluate_node(const Expression& expression);
  Object read_element(const Gather& element);
  Object evaluate_slice(const Expression& slice);
  Object evaluate_tuple(const Expression& tuple);
  Object evaluate_logical(const Expression& expression);
  Object evaluate_chain(const Expression& chain, size_t link, const Object& left);
  Object evaluate_comprehension(const Expression& comprehension);
  Object comprehension_terms(const Expression& comprehension);
  void unroll_clauses(const Expression& comprehension, size_t clause, Objects& items);

  // calls.cpp
  Object make_closure(std::string name, const std::vector<syntax::Parameter>& parameters,
                      const syntax::Block* body, const Expression* result);
  Object evaluate_call(const Expression& call);
  Arguments evaluate_arguments(const Expression& call, const Builtin* builtin);
  Variables bind_parameters(const Closure& closure, const Arguments& arguments);
  Object run_body(const syntax::Block& body);

  // statements.cpp
  void execute(const syntax::Block& block);
  void execute(const Statement& statement);
  void assign(const Expression& target, const Object& value);
  void bind(const std::string& name, const Object& value);
  void execute_augment(const Statement& statement);
  void execute_assert(const Statement& statement);
  void execute_return(const Statement& statement);
  void execute_for(const Statement& statement);
  void execute_grid(const Statement& statement, const tile::Grid& grid);
  /// Runs a statement of the grid loop's own body, where `if ...: continue` may stand.
  void execute_in_grid(const Statement& statement);
  void execute_with(const Statement& statement);
  void execute_launch(const Statement& statement, const LaunchBlock& launch);

  // branches.cpp
  void execute_if(const Statement& statement);
  /// Runs only the arm that the condition, which is a result of `truth`, selects.
  Object choose(const Object& condition, const Thunk& then, const Thunk& otherwise);

  // loops.cpp
  void execute_loop(const Statement& statement, const Range& range);

  Builder& builder_;
  Frame frame_;
  std::deque<Scope> scopes_;
  std::map<const syntax::Binding*, std::optional<Object>> globals_;
  int depth_ = 0;
  int calls_ = 0;
  int64_t steps_ = 0;
};

}  // namespace pavo::front

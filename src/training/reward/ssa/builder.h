// Writes one function in SSA form, following the structure of its statements.
#pragma once

#include <functional>
#include <list>
#include <map>

#include "training/reward/ssa/names.h"
#include "training/reward/ssa/ssa.h"

namespace pavo::reward::ssa {

using syntax::Expression;
using syntax::Statement;

/// A variable of the top level, which holds all that the file raises.
constexpr std::string_view raised = "<raised>";

class Builder {
 public:
  struct Program {
    std::vector<Function> functions;
    std::vector<std::string> starred_modules;  ///< Of `from module import *`.
    std::list<syntax::Block> lambdas;          ///< Their bodies, as statements.
    size_t size = 0;
  };

  /// Adds a function to the program, and returns its number.
  static int build(Program& program, Builder* parent, Function header, const syntax::Block& body);

 private:
  using Variables = std::map<std::string_view, int>;
  using Action = std::function<void()>;
  /// The end of a block, with the value that an expression or the function has on that path.
  struct Path {
    int block = 0;
    Variables variables;
    int value = -1;
  };
  struct Loop {
    std::vector<Path> breaks;
    std::vector<Path> continues;
  };
  struct ClassBody {
    int value = 0;
    Names names;
  };

  Builder(Program& program, Builder* parent, Function header);

  int emit(Op op, std::vector<int> operands = {}, std::string_view text = {}, int number = 0);
  Path here(int value = -1) const { return {block_, variables_, value}; }
  /// Starts a block that these paths lead to. Returns the Phi of their values, if they have them.
  int join(const std::vector<Path>& paths);
  /// Goes on from `fork` with a condition's truth known.
  int assume(const Path& fork, int condition, bool truth);
  /// Adds this path to a list, and goes on as code that is never reached.
  void leave(std::vector<Path>& paths, int value = -1);
  /// Runs `body` as a loop, and returns the Block that ends each round and the loop's breaks.
  std::pair<int, std::vector<Path>> repeat(const Names::Set& assigned, const Action& body);
  /// Returns the breaks, and goes on where the iterable has run out.
  std::vector<Path> iterate(int iterable, const Expression& target, Names names,
                            const Action& body);

  const Builder* owner_of(std::string_view name) const;
  int read(std::string_view name);
  void bind(std::string_view name, int value);
  /// Stores the variables that nested functions read.
  void publish();

  void execute(const syntax::Block& block);
  void execute(const Statement& statement);
  void execute_if(const Statement& statement);
  void execute_loop(const Statement& statement);
  void execute_with(const Statement& statement);
  void execute_try(const Statement& statement);
  /// Returns each state in which `body` may raise.
  std::vector<Path> attempt(const Action& body);
  void may_raise();
  void execute_match(const Statement& statement);
  int matches(const Expression& pattern, int subject);
  void execute_import(const Statement& statement);
  void define(const Statement& statement);
  int closure(Function header, const std::vector<syntax::Parameter>& parameters,
              const syntax::Block& body);
  void assign(const Expression& target, int value);

  int evaluate(const Expression& expression);
  int choose(int condition, const std::function<int(int)>& then,
             const std::function<int(int)>& otherwise);
  int compare(const Expression& chain, size_t link, int left);
  int sequence(const Expression& display);
  void insert(int collection, const Expression& item);
  int call(const Expression& expression);
  bool is_builtin(const Expression& expression, std::string_view name) const;
  int quantify(const Expression& generator, bool needs_all);
  int collect(const Expression& comprehension);
  void comprehend(const Expression& comprehension, size_t clause, const Action& consume);

  Program& program_;
  Builder* parent_;
  int number_;
  Function function_;
  Names names_;
  Variables variables_;
  Variables published_;
  int block_ = 0;
  int undefined_ = 0;
  int line_ = 0;
  std::vector<Path> returns_;
  std::vector<Loop> loops_;
  std::vector<std::vector<Path>> raises_;
  std::vector<ClassBody> classes_;
};

}  // namespace pavo::reward::ssa

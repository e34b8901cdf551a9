// The syntax tree of Python. Kernels are written in a part of it: what is marked as host code comes
// only from `parse_module`, so the compiler never meets it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/finding.h"
#include "base/source.h"

namespace pavo::syntax {

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  MatrixMultiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Equal,
  NotEqual,
  Is,
  IsNot,
  In,
  NotIn,
  Plus,
  Negate,
  Invert,
  Not,
};

struct Parameter;

struct Expression {
  /// Each comment lists the children.
  enum class Kind : uint8_t {
    Name,
    Integer,
    Real,
    Bool,
    String,
    None,
    Ellipsis,
    Tuple,          ///< The items. In a kernel, a list is read as a tuple.
    Starred,        ///< The operand of `*`, in a tuple or a call.
    Attribute,      ///< The object. `text` is the attribute.
    Subscript,      ///< The object, the index.
    Slice,          ///< Start, stop and step, None where left out.
    Call,           ///< The callee, then the arguments.
    Keyword,        ///< The value of the argument named `text`.
    Unary,          ///< The operand.
    Binary,         ///< Left, right.
    Compare,        ///< The chain's operands, one more than `operators`.
    And,            ///< Left, right.
    Or,             ///< Left, right.
    Conditional,    ///< Condition, then, else.
    Lambda,         ///< The body.
    Comprehension,  ///< The element, then ForClauses and IfClauses.
    ForClause,      ///< Target, iterable.
    IfClause,       ///< The condition.

    // Host code.
    Numeral,  ///< An imaginary number, or one that does not fit in 64 bits.
    Bytes,
    Formatted,      ///< An f-string's Strings and Fields.
    Field,          ///< The value, then any format. `text` is the conversion, such as "r".
    List,           ///< The items.
    Set,            ///< The items.
    Dictionary,     ///< Entries and DoubleStarreds.
    Entry,          ///< Key, value.
    DoubleStarred,  ///< The operand of `**`.
    Generator,      ///< As a Comprehension, which in host code makes a list.
    SetComprehension,
    DictionaryComprehension,
    AsyncForClause,
    Named,      ///< `name := value`.
    Await,      ///< The operand.
    Yield,      ///< The operand, None if left out.
    YieldFrom,  ///< The operand.
    As,         ///< A pattern or an imported name, and the Name that it gets.
  };

  Kind kind = Kind::None;
  Span span;
  std::vector<Expression> children;
  std::string text;
  int64_t integer = 0;
  double real = 0;
  std::vector<Operator> operators;
  std::vector<Parameter> parameters;  ///< Of a lambda.
  std::string_view source;            ///< All of its text, in the file.
  int height = 1;
};

struct Parameter {
  std::string name;
  Span span;
  std::optional<Expression> annotation;
  std::optional<Expression> default_value;
  bool keyword_only = false;
  bool variadic = false;  ///< `*name`.
  // Host code.
  bool positional_only = false;
  bool takes_keywords = false;  ///< `**name`.
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : uint8_t {
    Evaluate,  ///< `value`.
    Assign,    ///< `targets[0] = targets[1] = value`.
    Augment,   ///< `targets[0] op= value`.
    If,        ///< `if value: body else: otherwise`.
    For,       ///< `for targets[0] in value: body`.
    With,      ///< `with value as targets[0]: body`; the target is optional.
    Define,    ///< `def targets[0](parameters): body`.
    Return,    ///< `return value`.
    Assert,    ///< `assert value, message`.
    Continue,
    Pass,

    // Host code. A `with` of several items is read as one inside another.
    Annotate,  ///< `targets[0]: detail = value`.
    Declare,   ///< `targets[0]: detail`.
    While,     ///< `while value: body else: otherwise`.
    Break,
    Delete,       ///< `del targets`.
    Raise,        ///< `raise value from detail`.
    Try,          ///< `try: body`, the `clauses`, and `else: otherwise`.
    Except,       ///< `except value as targets[0]: body`.
    ExceptGroup,  ///< The same with `except*`.
    Finally,      ///< `finally: body`.
    Class,        ///< `class value: body`, where `value` is a Call of its name on its bases.
    Import,       ///< `import targets`, each a dotted Name or an As.
    ImportFrom,   ///< `from value import targets`.
    Global,       ///< `global targets`.
    Nonlocal,     ///< `nonlocal targets`.
    Match,        ///< `match value: clauses`.
    Case,         ///< `case value if detail: body`. A pattern is the expression that it looks like.
    TypeAlias,    ///< `type targets[0] = value`.
  };

  Kind kind = Kind::Pass;
  Span span;
  Expression value;
  std::vector<Expression> targets;
  Operator op = Operator::Add;
  Block body;
  Block otherwise;
  std::vector<Parameter> parameters;
  std::vector<Expression> decorators;
  std::string message;

  // Only `attach_comments` sets these.
  bool after_blank_line = false;
  std::vector<std::string> comments;  ///< On the lines above, each with its `#`.
  std::string trailing_comment;

  // Host code.
  std::optional<Expression> detail;  ///< Also a function's return type, and an `assert`'s message.
  Block clauses;
  std::vector<Parameter> type_parameters;
  bool is_async = false;
};

/// One way in which a name at the top of a file gets a value.
struct Binding {
  enum class Kind : uint8_t {
    Assignment,  ///< `statement` assigns it, perhaps with other names.
    Function,    ///< `statement` defines it.
    Import,      ///< It is `module`, or `member` of that.
    HostCode,    ///< Code that is not read may bind it.
  };

  Kind kind = Kind::HostCode;
  std::string name;  ///< "*" for `from module import *`.
  Span span;
  std::shared_ptr<const Statement> statement;
  /// Why a function or an assignment is not in the language. A function keeps its decorators.
  std::optional<Finding> fault;
  std::string module;  ///< Dotted, with a relative import's leading dots.
  std::string member;
  std::string loads;  ///< The whole of `a.b` in `import a.b`, which binds only `a`.
};

struct File {
  std::shared_ptr<const SourceFile> source;
  std::vector<Binding> bindings;  ///< In order.
};

/// Adds the variables that a target, or a block outside its nested functions, assigns.
void collect_assigned(const Expression& target, std::set<std::string>& names);
void collect_assigned(const Block& block, std::set<std::string>& names);

/// Adds every name and attribute that occurs anywhere in the statement.
void collect_mentioned(const Statement& statement, std::set<std::string>& names);

}  // namespace pavo::syntax

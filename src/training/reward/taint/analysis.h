// The abstract interpreter behind `find_weaknesses`.
//
// It runs the SSA form on `Value`s, from the top level and then from each entry function, and
// follows calls with the caller's own values. Variables and `Facts` are flow-sensitive. Objects are
// named by where they are made, and only ever gain contents.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <span>

#include "training/reward/ssa/ssa.h"
#include "training/reward/taint/origins.h"

namespace pavo::reward {

struct Object {
  enum class Type : uint8_t { Opaque, Sequence, Dictionary, Instance, Class, Function };
  Type type = Type::Opaque;
  /// By constant key or position, and by attribute after a dot. Of a function, its defaults.
  std::map<std::string, Value> fields;
  std::set<std::string> removed;  ///< The keys that some path takes out.
  Value rest;                 ///< The items whose keys are not known. Of a class, its instances.
  Value keys;                 ///< Of a dictionary.
  Value parents;              ///< An instance's class, a class's bases, or a method's class.
  size_t settled = SIZE_MAX;  ///< How many of a sequence's first items nothing may have moved.
  bool is_shrunk = false;     ///< Something has been taken out of it.
  bool is_record = false;     ///< A class whose constructor takes its annotated fields.
  bool is_built = false;      ///< A class that the file has called with untrusted input at hand.
  bool is_bounded = false;    ///< A container that was made with a limit on its size.
  std::vector<std::string> declared;  ///< A class's annotated fields.
  int function = 0;
  int scope = 0;  ///< The context in which a function was defined.
};

struct Argument {
  std::string label;  ///< As in `ssa::Op::Call`. After "*" or "**" the value is an item.
  Value value;
};

struct Call {
  std::string name;
  Value receiver;
  std::vector<Argument> arguments;
  /// The arguments as the rules see them, once a rule has asked.
  mutable std::optional<std::string> spelling;

  static constexpr int by_keyword = -2;
  /// What may be given at a position, or by a keyword. -1 is the receiver, and "*" any keyword.
  Value at(int position, std::span<const std::string> keywords = {}) const;
};

class Analysis {
 public:
  Analysis(std::vector<ssa::Function> functions, const std::vector<std::string>& entries);
  std::vector<Weakness> run();

 private:
  /// A function as called from one place, for its variables and objects.
  struct Context {
    int function = 0;
    int scope = -1;
    int closure = 0;
  };
  struct Frame {
    int context = 0;
    int position = 0;  ///< Of the instruction that is running.
    int line = 0;
    Facts facts;
    std::vector<Value> parameters;
    std::vector<Value> values;
    std::map<int, Facts> block_ends;
    Value returned = Value::unknown();  ///< So far, with what it yields.
    bool is_recursive = false;
    bool has_grown = false;
  };
  struct Summary {
    size_t version = 0;
    std::vector<Value> parameters;
    Facts before;
    Value result;
    Facts after;
  };
  /// Of the top level, or of one entry function with all that it calls.
  struct Root {
    bool is_route = false;
    bool has_input = false;
    bool uses_state = false;
    bool changes_state = false;
    Marks marks = 0;    ///< Of any of its data.
    Guards guards = 0;  ///< Of any of its paths.
    std::set<int> called;
    std::set<int> consulted;                        ///< The sources that something depends on.
    std::set<int> shown;                            ///< Those that are printed or logged.
    std::map<int, std::vector<Summary>> summaries;  ///< By context.
    /// What is wrong unless one of the guards turns up after it.
    std::map<std::pair<int, int>, std::pair<Guards, Weakness>> doubts;
  };

  // entries.cpp
  std::optional<int> next_entry();
  void run_entry(int closure);
  Value own_object(int type);
  Value parameter_of(int closure, const syntax::Parameter& parameter, Facts& facts);
  void check_credentials(const ssa::Function& function, const std::vector<Value>& parameters);
  void run_root(int closure, std::vector<Value> parameters, Facts facts);
  Value untrusted(const std::string& name, const std::string& description, Marks marks);

  // flow.cpp
  Value interpret(int context, std::vector<Value> parameters, Facts& facts);
  Value execute(const ssa::Instruction& instruction, std::vector<Value> operands);
  Value phi(const ssa::Instruction& instruction, const ssa::Instruction& block);
  void finish_loop(const ssa::Instruction& instruction);
  Value& variable(const ssa::Instruction& instruction);
  Frame& frame() { return frames_.back(); }
  std::string place();
  void spend(size_t work);
  void spend(const Value& value);

  // heap.cpp
  Value allocate(Object::Type type, const std::string& label = {});
  Value sequence_of(std::span<const Value> items, size_t ordered, const std::string& label = {});
  /// Adds to a value that may feed itself. Returns whether it grew.
  bool widen(Value& cell, const Value& value);
  void grow(Value& cell, const Value& value);
  /// What the field was last given, if that is known. Otherwise `any`, which is all that it may be.
  Value latest(const Value& container, const std::string& field, Value any);
  /// Of a write to this field, or with none to any.
  void forget(const Value& container, const std::string* field);
  void disorder(const Value& container, size_t from = 0);
  void remove(const Value& container, const Value& key);
  Value external(const std::string& written);
  /// Marks the entry function, if the rules have the name as `ambient`.
  void note_use(const std::string& name);
  Value loaded(Value value, const Value& container);
  Value part_of(const Value& whole, const std::string& key);
  /// Of the value and all that it holds.
  Value taints_in(const Value& value);
  Value items_of(const Value& container);
  Value element(const Value& iterable);
  Value item(const Value& container, const Value& key);
  Value attribute(const Value& object, const std::string& name);
  Value inherited(const std::string& name);
  bool find_member(int object, const std::string& name, Value& found, int depth = 0);
  void set_item(const Value& container, const Value& key, const Value& value);
  void set_attribute(const Value& object, const std::string& name, const Value& value);
  void append(const Value& container, const Value& value);
  void spread(const Value& container, const Value& mapping);
  /// It is written out in the file, and is not empty.
  bool is_table(const Value& value) const;
  /// Those of a table whose keys are single characters, less those that its values bring back.
  Alphabet replaced_by(const Value& table);
  bool has(const Value& value, Object::Type type) const;

  // calls.cpp
  Value call(const Value& callee, const std::vector<Argument>& arguments);
  std::vector<Argument> unpacked(const Value& callee, std::vector<Argument> arguments);
  Value call_object(int object, const Value& receiver, std::vector<Argument> arguments);
  Value call_function(int closure, const std::vector<Argument>& arguments);
  Value bound_to(int closure, size_t index, const Call& call);
  Value returns(Value value);
  Value make_closure(const ssa::Instruction& instruction, const std::vector<Value>& defaults);
  Value decorate(const Value& decorator, const Value& function);
  Value instance_of(int type);
  int context_for(int closure, const std::string& site);
  Value call_external(const Call& call);
  Value pass_through(const Call& call, std::span<const Rule* const> known);
  /// Applies what the rules say that a step clears and marks.
  void take_step(const Call& call, std::span<const Rule* const> known, Value& value);
  void call_back(const Call& call, const Value& result, Value& inputs);

  // models.cpp
  std::optional<Value> model(Model kind, const Call& call);
  std::optional<Value> model_collection(Model kind, const Call& call);
  Value model_pattern(Model kind, const Call& call);
  Value model_format(const Call& call);
  Value model_replace(const Call& call);
  Value model_visit(const Call& call);
  void model_option(const Call& call);
  Value reflect(const Value& object, const Value& name);

  // text.cpp
  Value compose(std::span<const Value> parts);
  Value format(const Value& pattern, const Value& values);
  /// Exactly, by the `{fields}` or the `%s`s of a constant pattern. Empty if it has others.
  std::optional<Value> fill(const Value& pattern, char opener,
                            const std::function<Value(const std::string&)>& field);
  /// `pattern % values`.
  Value interpolate(const Value& pattern, const Value& values);
  /// The first part of a path or a URL, with `rest` after it.
  Value as_base(Value first, const Value& rest);
  /// As it is after a step that is not the call that is running.
  Value after(const std::string& step, Value value);
  Value binary(syntax::Operator op, const Value& left, const Value& right);
  void recognise_shape(Value& value);
  std::string spell(const Value& value, int depth = 0);
  const std::string& spelling(const Call& call);

  // conditions.cpp
  Value assume(Value condition, bool truth);
  Value compare(syntax::Operator op, const Value& left, const Value& right);
  Value equals(const Value& left, const Value& right);
  /// If `member` is each element of `whole`, that is what is checked.
  Value contains(const Value& container, const Value& member, const Value* whole = nullptr);
  Value truth_of(const Value& value);
  Value is_instance(const Value& subject, const Value& types);
  std::optional<Value> compare_type(const Value& type, const Value& types);
  void check(const Call& call, std::span<const Rule* const> known, Value& result);
  Guards guards_for(const std::vector<Rule>& table, const Value& value);
  void consult(const Value& value);

  // sinks.cpp
  void reach(const Call& call, std::span<const Rule* const> known);
  /// Of an operation that the rules name in angle brackets.
  void reach(const std::string& event, std::vector<Value> operands = {});
  void changes(const Value& container, const Value& key, const Value& added);
  void assigns(const Value& record, const Value& key, const Value& value);
  void responds(const Value& value);
  void discloses(const Value& value);
  Value program_of(const Value& command);
  void report(const Rule& rule, int line, const std::string& sink, const Taint* taint);

  static constexpr int deepest_call = 200;

  const Rules& rules_ = rules();
  std::vector<ssa::Function> functions_;
  std::set<std::string> entries_;
  Origins origins_;
  std::deque<Object> objects_;
  std::map<std::string, int> object_numbers_;
  std::vector<Context> contexts_;
  std::map<std::string, int> context_numbers_;
  std::map<std::pair<int, std::string>, Value> variables_;
  std::map<std::string, Value> patched_;  ///< What the file assigns to attributes of its imports.
  /// The fields that have been set since the last branch or call, with their objects.
  std::map<std::pair<std::vector<int>, std::string>, Value> recent_;
  std::deque<Frame> frames_;
  Root root_;
  Guards everywhere_ = 0;             ///< Of the top level, and of what runs before each request.
  std::map<int, Guards> wrapped_in_;  ///< For a route, those of its decorators in the file.
  std::set<std::string> decorators_;  ///< The names that the file decorates with.
  std::set<std::string> converted_;   ///< The options that argparse does not leave as any text.
  bool answers_in_json_ = false;
  std::vector<int> closures_;
  std::set<int> covered_;  ///< The closures that have been run with untrusted input at hand.
  size_t growth_ = 0;      ///< Counts what objects and shared variables have gained.
  size_t version_ = 0;     ///< Counts that, and changes to other variables.
  size_t work_ = 0;
  int nesting_ = 0;
  std::set<int> active_wrappers_;
  std::map<std::pair<int, int>, Weakness> found_;
};

}  // namespace pavo::reward

// Runs one function's instructions until its loops settle.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using ssa::Op;
using Type = Object::Type;

constexpr size_t most_work = 6'000'000;
constexpr int most_passes = 50;
constexpr size_t texts_of_a_loop = 4;

}  // namespace

void Analysis::spend(size_t work) {
  work_ += work;
  if (work_ > most_work) throw ssa::TooComplex("it has too many paths");
}

void Analysis::spend(const Value& value) {
  spend(1 + (value.taints.size() + value.names.size() + value.texts.size() + value.objects.size() +
             value.when_false.facts.size()) /
                2);
}

std::string Analysis::place() { return text("@{}:{}", frame().context, frame().position); }

Value Analysis::interpret(int context, std::vector<Value> parameters, Facts& facts) {
  const ssa::Function& function = functions_[contexts_[context].function];
  const std::vector<ssa::Instruction>& code = function.code;
  if (frames_.size() > deepest_call) throw ssa::TooComplex("its calls are nested too deeply");
  Frame& own = frames_.emplace_back(Frame{.context = context, .parameters = std::move(parameters)});
  own.values.resize(code.size());
  for (int pass = 0;; ++pass) {
    if (pass == most_passes) throw ssa::TooComplex("a loop does not settle");
    const size_t growth = growth_;
    own.has_grown = false;
    own.facts = facts;
    recent_.clear();
    int block = 0;
    for (own.position = 1; own.position < std::ssize(code); ++own.position) {
      const ssa::Instruction& instruction = code[own.position];
      own.line = instruction.line;
      spend(1 + own.facts.facts.size() / 4);
      if (instruction.op == Op::Block) {
        root_.guards |= own.facts.guards;
        if (instruction.operands != std::vector{block}) recent_.clear();
        own.block_ends[std::exchange(block, own.position)] = std::move(own.facts);
        own.facts = own.block_ends[instruction.operands[0]];
        // A path round a loop only adds to what held before it.
        for (const int before : instruction.operands) {
          if (before < block) own.facts.meet(own.block_ends[before]);
        }
      } else if (instruction.op == Op::Phi) {
        own.values[own.position] = phi(instruction, code[block]);
      } else if (instruction.op == Op::Exhausted) {
        finish_loop(instruction);
      } else {
        std::vector<Value> operands;
        operands.reserve(instruction.operands.size());
        for (const int operand : instruction.operands) {
          origins_.apply(own.facts, operands.emplace_back(own.values[operand]));
          spend(operands.back());
        }
        own.values[own.position] = execute(instruction, std::move(operands));
      }
    }
    if (!(function.has_loop || own.is_recursive) ||
        (pass > 0 && !own.has_grown && growth == growth_))
      break;
  }
  Value result = std::move(own.values.back());
  if (function.is_generator) result = sequence_of({&own.returned, 1}, 0);
  Facts after = std::move(own.facts);
  frames_.pop_back();
  // Calling a generator runs none of its checks, nor does a coroutine that is not awaited.
  const auto is_awaited = [&] {
    const Frame& caller = frame();
    return caller.context >= 0 &&
           functions_[contexts_[caller.context].function].code[caller.position].number == 1;
  };
  if (!function.is_generator && (!function.is_async || is_awaited())) facts = std::move(after);
  return result;
}

Value Analysis::phi(const ssa::Instruction& instruction, const ssa::Instruction& block) {
  Frame& own = frame();

  Value result;
  std::map<int, int> paths_with;
  int paths = 0;
  for (size_t i = 0; i < block.operands.size(); ++i) {
    const Facts& path = own.block_ends[block.operands[i]];
    if (path.is_unreachable && !own.facts.is_unreachable) continue;
    Value value = own.values[instruction.operands[i]];
    spend(1 + (value.taints.size() + path.facts.size()) / 4);
    origins_.apply(path, value);
    value.when_true.add(path);
    value.when_false.add(path);
    result.join(value);
    for (const Taint& taint : value.taints) ++paths_with[taint.origin];
    paths += value.constant() != nullptr && *value.constant() == "None" ? 0 : 1;
  }
  if (block.operands.back() < own.position) {
    // A check of `a if c else b` is not one of `a`.
    for (const Taint& taint : std::exchange(result.taints, {})) {
      result.add(paths_with[taint.origin] < paths ? origins_.part(taint, "either" + place())
                                                  : taint);
    }
    return result;
  }
  // It heads a loop, in which a text may grow for ever.
  Value widened = own.values[own.position];
  const size_t texts = widened.texts.size();
  own.has_grown |= widen(widened, result);
  if (texts > 0 && widened.texts.size() > texts) {
    own.has_grown |= !std::exchange(widened.is_unknown, true);
    widened.texts.resize(std::min(widened.texts.size(), texts_of_a_loop));
  }
  return widened;
}

/// What every round has checked of its element now holds for the whole iterable.
void Analysis::finish_loop(const ssa::Instruction& instruction) {
  Frame& own = frame();
  const Value& each = own.values[instruction.operands[1]];
  const Facts& round = own.block_ends[instruction.operands[2]];
  if (round.is_unreachable) return;
  // As in `for bad in ";&|": if bad in command: raise`.
  if (each.is_constant_text()) return own.facts.add(round);
  for (const Taint& taint : each.taints) {
    const Facts::Fact* fact = round.about(taint.origin);
    if (fact == nullptr) continue;
    const Origins::Origin& origin = origins_[taint.origin];
    const bool is_element = origin.key.starts_with("each@");
    origins_.learn(own.facts,
                   {is_element ? origin.parent : taint.origin, fact->cleared, fact->alphabet},
                   is_element);
  }
}

Value& Analysis::variable(const ssa::Instruction& instruction) {
  int context = frame().context;
  while (contexts_[context].function != instruction.number) context = contexts_[context].scope;
  return variables_[{context, instruction.text}];
}

Value Analysis::execute(const ssa::Instruction& instruction, std::vector<Value> operands) {
  const std::string& word = instruction.text;
  const auto op = static_cast<syntax::Operator>(instruction.number);
  switch (instruction.op) {
    case Op::Assume: return assume(std::move(operands[0]), instruction.number != 0);
    case Op::Stop: frame().facts.is_unreachable = true; break;
    case Op::Final: return std::move(operands[is_table(operands[0]) ? 2 : 1]);
    case Op::Unknown: return Value::unknown();
    case Op::Literal: return Value::literal(word);
    case Op::Text: return Value::text(word);
    case Op::External: return external(word);
    case Op::Parameter: return frame().parameters[instruction.number];
    case Op::Copy:
      if (!word.empty())
        origins_.record_step(operands[0], instruction.line, text("assigned to `{}`", word));
      return std::move(operands[0]);
    case Op::Load: {
      Value value = variable(instruction);
      for (const std::string& name : value.names) note_use(name);
      if (instruction.number == 0 && frames_.size() > 1 && !value.objects.empty()) {
        value.is_global = value.is_shared = true;
      }
      return value;
    }
    case Op::Store:
      version_ += variable(instruction).same_as(operands[0]) ? 0 : 1;
      variable(instruction) = std::move(operands[0]);
      break;
    case Op::Share:
      consult(operands[0]);
      grow(variable(instruction), operands[0]);
      break;
    case Op::Attribute: {
      const Value value = attribute(operands[0], word);
      return latest(operands[0], "." + word, value);
    }
    case Op::Inherited: return inherited(word);
    case Op::Item: {
      const Value value = item(operands[0], operands[1]);
      const std::string* key = operands[1].constant();
      return key != nullptr ? latest(operands[0], *key, value) : value;
    }
    case Op::Slice: {
      Value result = part_of(operands[0], "slice" + place());
      if (!has(operands[0], Type::Sequence)) return result;
      const Value items = items_of(operands[0]);
      result.join(sequence_of({&items, 1}, 0));
      return result;
    }
    case Op::Element: return element(operands[0]);
    case Op::SetAttribute:
      set_attribute(operands[0], word, operands[1]);
      recent_[{operands[0].objects, "." + word}] = operands[1].stored();
      break;
    case Op::SetItem:
      changes(operands[0], operands[1], operands[1]);
      assigns(operands[0], operands[1], operands[2]);
      set_item(operands[0], operands[1], operands[2]);
      if (const std::string* key = operands[1].constant();
          key != nullptr && !has(operands[0], Type::Sequence)) {
        recent_[{operands[0].objects, *key}] = operands[2].stored();
      }
      break;
    case Op::Delete: remove(operands[0], operands[1]); break;
    case Op::Sequence: return sequence_of(operands, instruction.number);
    case Op::Dictionary: return allocate(Type::Dictionary);
    case Op::Append: append(operands[0], operands[1]); break;
    case Op::Spread: spread(operands[0], operands[1]); break;
    case Op::Compose: return compose(operands);
    case Op::Binary:
      if (word == "=" && has(operands[0], Type::Sequence))
        append(operands[0], element(operands[1]));
      if (word == "=" && has(operands[0], Type::Dictionary)) spread(operands[0], operands[1]);
      return binary(op, operands[0], operands[1]);
    case Op::Compare: return compare(op, operands[0], operands[1]);
    case Op::Not: {
      Value result = truth_of(operands[0]);
      std::swap(result.when_true, result.when_false);
      return result;
    }
    case Op::Call: {
      std::vector<Argument> arguments;
      for (size_t i = 1; i < operands.size(); ++i) {
        arguments.push_back({instruction.labels[i - 1], std::move(operands[i])});
      }
      return call(operands[0], unpacked(operands[0], std::move(arguments)));
    }
    case Op::Decorate: return decorate(operands[0], operands[1]);
    case Op::Closure: return make_closure(instruction, operands);
    case Op::Class: {
      const Value type = allocate(Type::Class);
      Object& own = objects_[type.objects[0]];
      own.declared = instruction.labels;
      for (const Value& base : operands) grow(own.parents, base);
      own.is_record = own.is_record || rules_.record_type.finds(join(own.parents.names, " "));
      return type;
    }
    case Op::Return: return returns(std::move(operands[0]));
    default: break;
  }
  return {};
}

}  // namespace pavo::reward

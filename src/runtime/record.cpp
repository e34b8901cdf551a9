#include "runtime/record.h"

#include <cstring>

#include "base/finding.h"

namespace pavo::runtime {
namespace {

constexpr int64_t new_expression = -1;

struct Parts {
  Expr::Kind kind = Expr::Kind::Constant;
  int64_t value = 0;
  std::string name;
  Interval range;
  Exprs operands;
  std::vector<int64_t> coefficients;
};

Expr assemble(const Parts& parts) {
  using enum Expr::Kind;
  const Exprs& x = parts.operands;
  Expr total = parts.kind == Product ? 1 : parts.value;
  switch (parts.kind) {
    case Constant: return total;
    case Variable: return Expr::variable(parts.name, parts.range);
    case Apply: return Expr::apply(parts.name, x, parts.range);
    case Sum:
      for (size_t i = 0; i < x.size(); ++i) total = total + x[i] * parts.coefficients.at(i);
      return total;
    case Product:
      for (const Expr& factor : x) total = total * factor;
      return total;
    case Div: return x.at(0) / x.at(1);
    case Mod: return x.at(0) % x.at(1);
    case Min: return min(x.at(0), x.at(1));
    case Max: return max(x.at(0), x.at(1));
    case Select: return select(x.at(0), x.at(1), x.at(2));
    case BitAnd: return bit_and(x.at(0), x.at(1));
    case BitOr: return bit_or(x.at(0), x.at(1));
    case BitXor: return bit_xor(x.at(0), x.at(1));
    case Pow2: return pow2(x.at(0));
    case NonNegative: return x.at(0) >= 0;
    case IsZero: return equal(x.at(0), 0);
    case Not: return !x.at(0);
    case And: return all_of(x);
    case Or: return any_of(x);
  }
  throw InternalError("a record holds an unknown kind of expression");
}

template <typename Integer>
void write_integers(RecordWriter& writer, const std::vector<Integer>& values) {
  writer.integer(std::ssize(values));
  for (const Integer value : values) writer.integer(value);
}

template <typename Integer>
void read_integers(RecordReader& reader, std::vector<Integer>& values) {
  values.resize(reader.integer());
  for (Integer& value : values) value = static_cast<Integer>(reader.integer());
}

}  // namespace

RecordWriter& RecordWriter::integer(int64_t value) {
  bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  return *this;
}

RecordWriter& RecordWriter::string(std::string_view value) {
  integer(std::ssize(value));
  bytes_ += value;
  return *this;
}

RecordWriter& RecordWriter::strings(const std::vector<std::string>& values) {
  integer(std::ssize(values));
  for (const std::string& value : values) string(value);
  return *this;
}

RecordWriter& RecordWriter::expr(const Expr& value) {
  if (const auto found = written_.find(value); found != written_.end()) {
    return integer(found->second);
  }
  integer(new_expression).integer(static_cast<int>(value.kind())).integer(value.value());
  string(value.name()).integer(value.range().low).integer(value.range().high);
  integer(std::ssize(value.operands()));
  for (const Expr& operand : value.operands()) expr(operand);
  write_integers(*this, value.coefficients());
  written_.emplace(value, std::ssize(written_));
  return *this;
}

RecordWriter& RecordWriter::launch(const Launch& value) {
  // Naming every member makes a new one a compile error here, and not a silent loss.
  const auto& [guard, aligned_tensors, threads, shared_bytes, cluster, work, persistent,
               work_of_item, arguments, tensor_maps] = value;
  expr(guard).expr(work).expr(work_of_item);
  integer(threads).integer(shared_bytes).integer(cluster).integer(persistent ? 1 : 0);
  write_integers(*this, aligned_tensors);
  integer(std::ssize(arguments));
  for (const auto& [kind, index, formula, dtype] : arguments) {
    integer(static_cast<int>(kind)).integer(index).expr(formula).integer(static_cast<int>(dtype));
  }
  integer(std::ssize(tensor_maps));
  for (const auto& [tensor, box, swizzle, stores, sliced_axis] : tensor_maps) {
    integer(tensor).integer(swizzle).integer(stores ? 1 : 0).integer(sliced_axis);
    write_integers(*this, box);
  }
  return *this;
}

std::string_view RecordReader::take(size_t count) {
  expect(count <= rest_.size(), "a record ends early");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

int64_t RecordReader::integer() {
  int64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

std::string RecordReader::string() { return std::string(take(integer())); }

std::vector<std::string> RecordReader::strings() {
  std::vector<std::string> values(integer());
  for (std::string& value : values) value = string();
  return values;
}

Expr RecordReader::expr() {
  if (const int64_t number = integer(); number != new_expression) return read_.at(number);
  Parts parts{static_cast<Expr::Kind>(integer()), integer(), string(), {integer(), integer()}};
  parts.operands.resize(integer());
  for (Expr& operand : parts.operands) operand = expr();
  read_integers(*this, parts.coefficients);
  return read_.emplace_back(assemble(parts));
}

Launch RecordReader::launch() {
  Launch value;
  value.guard = expr();
  value.work = expr();
  value.work_of_item = expr();
  value.threads = static_cast<int>(integer());
  value.shared_bytes = integer();
  value.cluster = static_cast<int>(integer());
  value.persistent = integer() != 0;
  read_integers(*this, value.aligned_tensors);
  value.arguments.resize(integer());
  for (LaunchArgument& argument : value.arguments) {
    argument = {static_cast<LaunchArgument::Kind>(integer()), static_cast<int>(integer()), expr(),
                static_cast<DType>(integer())};
  }
  value.tensor_maps.resize(integer());
  for (TensorMap& map : value.tensor_maps) {
    map.tensor = static_cast<int>(integer());
    map.swizzle = static_cast<int>(integer());
    map.stores = integer() != 0;
    map.sliced_axis = static_cast<int>(integer());
    read_integers(*this, map.box);
  }
  return value;
}

}  // namespace pavo::runtime

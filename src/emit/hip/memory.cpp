// Instructions that access memory.
#include "base/text.h"
#include "emit/hip/spelling.h"

namespace pavo::hip {
namespace {

using thread::Reg;
using thread::Regs;
using tile::absent;
using tile::Space;

bool is_in_buffer(const Output& out, const thread::Address& address) {
  return address.space == Space::Global && !out.program.tensor_bytes.empty();
}

/// The arguments that name a place to `load` or `store`. In a buffer they also carry the predicate.
std::string place(Output& out, const thread::Address& address, Reg predicate) {
  if (!is_in_buffer(out, address)) return out.pointer(address);
  std::string offset = text("int({} + {}u)", out.writer.element(address.base),
                            static_cast<uint32_t>(address.offset));
  if (predicate != absent) offset = text("{} ? {} : masked", out.writer.element(predicate), offset);
  return text("buffer{}, {}", address.tensor, offset);
}

/// The head of a block that runs where the predicate holds.
std::string guard(Output& out, Reg predicate) {
  return predicate == absent ? "" : text("if ({})", out.writer.element(predicate));
}

struct Words {
  const char* each = nullptr;
  size_t count = 0;

  Words(DType dtype, size_t elements)
      : each(emit::stored_type_name(dtype, elements)),
        count(emit::is_packed(dtype) ? (elements * size_in_bytes(dtype) + 3) / 4 : elements) {}
  std::string type() const { return text("Words<{}, {}>", each, count); }
};

std::string atomic_call(Output& out, const thread::Atomic& atomic, std::string_view function,
                        std::string_view type, const std::string& value) {
  return text("__scoped_atomic_fetch_{}(({}*)({}), {}, __ATOMIC_RELAXED, __MEMORY_SCOPE_{});",
              function, type, out.pointer(atomic.address), value,
              atomic.address.space == Space::Global ? "DEVICE" : "WRKGRP");
}

}  // namespace

std::string Output::pointer(const thread::Address& address) {
  const std::string start =
      address.space == Space::Shared ? "shared" : text("tensor{}", address.tensor);
  const std::string offset = address.offset == 0 ? "" : text(" + {}", address.offset);
  return text("{} + {}{}", start, writer.element(address.base), offset);
}

void write(Output& out, const thread::Load& load) {
  const Words words(out.writer.dtype(load.results[0]), load.results.size());
  const bool by_range = is_in_buffer(out, load.address) && load.keeps_zeros;
  out.writer.braces(guard(out, by_range ? absent : load.predicate), [&] {
    out.writer.line(text("const auto words = load<{}>({});", words.type(),
                         place(out, load.address, by_range ? load.predicate : absent)));
    std::vector<std::string> values;
    for (size_t i = 0; i < words.count; ++i) values.push_back(text("words.at[{}]", i));
    out.writer.set_words(load.results, values);
  });
}

void write(Output& out, const thread::Store& store) {
  const Words words(out.writer.dtype(store.sources[0]), store.sources.size());
  const std::string values = join(out.writer.words(store.sources), ", ", [&](const auto& word) {
    return text("({}){}", words.each, word);
  });
  const std::string call = text("store({}, {}{{{}}});", place(out, store.address, store.predicate),
                                words.type(), values);
  const bool is_guarded = store.predicate != absent && !is_in_buffer(out, store.address);
  out.writer.line(is_guarded ? guard(out, store.predicate) + " " + call : call);
}

void write(Output& out, const thread::Atomic& atomic) {
  emit::Writer& writer = out.writer;
  const DType dtype = writer.dtype(atomic.source);
  const std::string value = writer.element(atomic.source);
  const std::string_view function = name(atomic.function);
  writer.braces(guard(out, atomic.predicate), [&] {
    if (dtype != DType::F32 || atomic.function == Function::Add)
      return writer.line(atomic_call(out, atomic, function, emit::type_name(dtype), value));
    // Floats order as signed integers when positive, and in reverse as unsigned when negative.
    const std::string bits = text("AS(int, {})", value);
    const char* reverse = atomic.function == Function::Max ? "min" : "max";
    writer.line(text("if ({} >= 0) {}", bits, atomic_call(out, atomic, function, "int", bits)));
    writer.line("else " + atomic_call(out, atomic, reverse, "unsigned", bits));
  });
}

// A copy that is not direct passes through registers, and so is finished at once.
void write(Output& out, const thread::CopyAsync& copy) {
  const std::string target = out.pointer(copy.target);
  const std::string words = Words(DType::U8, copy.bytes).type();
  if (copy.direct) {
    out.writer.line(text("load_direct({}, {});", target, place(out, copy.source, copy.predicate)));
  } else if (is_in_buffer(out, copy.source) && copy.bytes_read == absent) {
    out.writer.line(
        text("store({}, load<{}>({}));", target, words, place(out, copy.source, copy.predicate)));
  } else {
    const std::string bytes =
        copy.bytes_read != absent ? out.writer.element(copy.bytes_read)
        : copy.predicate != absent
            ? text("{} ? {} : 0", out.writer.element(copy.predicate), copy.bytes)
            : text("{}", copy.bytes);
    out.writer.line(text("copy<{}>({}, {}, {});", words, target, out.pointer(copy.source), bytes));
  }
}

}  // namespace pavo::hip

// The tags that elements carry, interned so that a whole record is one small number.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ir/contract.h"

namespace pavo::sim {

/// Bit f stands for the field whose FieldId is f.
using FieldMask = uint64_t;
constexpr size_t most_fields = 64;
constexpr FieldMask field_bit(FieldId field) { return FieldMask{1} << field; }

using TagId = uint32_t;
constexpr TagId no_fields = 0;

/// Spreads every bit of the input over the output.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 32) * 0xD6E8FEB86659FD93;
  x = (x ^ x >> 32) * 0xD6E8FEB86659FD93;
  return x ^ x >> 32;
}
constexpr uint64_t hash_field(uint64_t hash, FieldId field, int64_t value) {
  return scramble(hash + 0x9E3779B97F4A7C15 * (field + 1) + static_cast<uint64_t>(value) * 0x10001);
}

class TagTable {
 public:
  explicit TagTable(const std::vector<std::string>& names);

  FieldMask present(TagId tag) const { return masks_[tag].present; }
  /// The present fields that have no one value.
  FieldMask mixed(TagId tag) const { return masks_[tag].mixed; }
  int64_t value(TagId tag, FieldId field) const { return values_[tag * width_ + field]; }
  /// Of these fields alone.
  uint64_t hash(TagId tag, FieldMask fields) const;

  /// Whether `whole` without these fields is `rest`.
  bool equal_but_for(TagId rest, TagId whole, FieldMask fields) const;

  /// `evaluate` gives the value of a field's expression.
  template <typename Evaluate>
  TagId make(std::span<const Field> fields, const Evaluate& evaluate) {
    const TagId draft = copy(no_fields);
    for (const Field& field : fields) {
      masks_[draft].present |= field_bit(field.id);
      values_[draft * width_ + field.id] = evaluate(field.value);
    }
    return intern_last();
  }
  /// All the fields of both. Those that they disagree on are mixed.
  TagId unite(TagId a, TagId b) {
    if (a == b || b == no_fields) return a;
    return a == no_fields ? b : unite_distinct(a, b);
  }
  /// `a`, with the fields of `b` that it lacks.
  TagId complete(TagId a, TagId b) { return unite(a, without(b, present(a))); }
  TagId without(TagId tag, FieldMask fields) {
    return (present(tag) & fields) == 0 ? tag : remove(tag, fields);
  }
  TagId only(TagId tag, FieldMask fields) { return without(tag, ~fields); }

  const std::string& name(FieldId field) const { return names_[field]; }
  /// Such as "{m=0, k=mixed}".
  std::string spell(TagId tag) const;
  /// Such as "`m`, `k`".
  std::string spell_names(FieldMask fields) const;

 private:
  struct Masks {
    FieldMask present = 0;
    FieldMask mixed = 0;
  };
  /// An entry of an open-addressed table. A node-based set took a fifth of a long replay.
  struct Entry {
    uint32_t hash = 0;
    TagId tag = no_fields;
  };
  /// A recent result. Either cache forgets one as soon as another wants its place.
  struct Recent {
    uint64_t operand = 0;
    TagId tag = no_fields;
    TagId result = no_fields;
  };

  TagId copy(TagId tag);
  Entry& entry_of(uint32_t hash, TagId tag);
  TagId intern_last();
  TagId unite_distinct(TagId a, TagId b);
  TagId remove(TagId tag, FieldMask fields);

  const std::vector<std::string>& names_;
  size_t width_;
  std::vector<Masks> masks_;
  std::vector<int64_t> values_;  ///< 0 for a field that is absent or mixed.
  std::vector<Entry> interned_;  ///< At most half full.
  std::vector<Recent> unions_;
  std::vector<Recent> removals_;
};

}  // namespace pavo::sim

#include "sim/check/fields.h"

#include <utility>

#include "base/text.h"
#include "sim/run.h"

namespace pavo::sim {
namespace {

constexpr size_t cache_size = 1 << 15;
constexpr size_t most_tags = 1 << 23;

size_t cache_slot(TagId tag, uint64_t operand) {
  return scramble(operand * 0x9E3779B97F4A7C15 + tag) % cache_size;
}

}  // namespace

TagTable::TagTable(const std::vector<std::string>& names)
    : names_(names),
      width_(names.size()),
      masks_(1),
      values_(width_),
      interned_(1024),
      unions_(cache_size),
      removals_(cache_size) {}

uint64_t TagTable::hash(TagId tag, FieldMask fields) const {
  uint64_t hash = mixed(tag) & fields;
  for_each_bit(present(tag) & fields,
               [&](FieldId field) { hash = hash_field(hash, field, value(tag, field)); });
  return hash;
}

bool TagTable::equal_but_for(TagId rest, TagId whole, FieldMask fields) const {
  bool same =
      present(rest) == (present(whole) & ~fields) && mixed(rest) == (mixed(whole) & ~fields);
  for_each_bit(present(rest),
               [&](FieldId field) { same &= value(rest, field) == value(whole, field); });
  return same;
}

TagId TagTable::copy(TagId tag) {
  if (masks_.size() == most_tags) throw GaveUp();
  masks_.push_back(masks_[tag]);
  for (size_t field = 0; field < width_; ++field) values_.push_back(values_[tag * width_ + field]);
  return static_cast<TagId>(masks_.size() - 1);
}

/// The entry of an equal record, or the free one where it belongs.
TagTable::Entry& TagTable::entry_of(uint32_t hash, TagId tag) {
  for (size_t slot = hash;; ++slot) {
    Entry& entry = interned_[slot & (interned_.size() - 1)];
    if (entry.tag == no_fields || (entry.hash == hash && equal_but_for(entry.tag, tag, 0))) {
      return entry;
    }
  }
}

TagId TagTable::intern_last() {
  if (2 * masks_.size() > interned_.size()) {
    for (const Entry& old : std::exchange(interned_, std::vector<Entry>(2 * interned_.size()))) {
      if (old.tag != no_fields) entry_of(old.hash, old.tag) = old;
    }
  }
  const auto draft = static_cast<TagId>(masks_.size() - 1);
  const auto key = static_cast<uint32_t>(hash(draft, ~FieldMask{0}));
  Entry& entry = entry_of(key, draft);
  if (entry.tag == no_fields && present(draft) != 0) {
    entry = {key, draft};
  } else {
    masks_.pop_back();
    values_.resize(values_.size() - width_);
  }
  return entry.tag;
}

TagId TagTable::unite_distinct(TagId a, TagId b) {
  Recent& recent = unions_[cache_slot(a, b)];
  if (recent.tag == a && recent.operand == b) return recent.result;
  FieldMask differing = mixed(a) | mixed(b);
  for_each_bit(present(a) & present(b), [&](FieldId field) {
    if (value(a, field) != value(b, field)) differing |= field_bit(field);
  });
  TagId result = a;
  if (differing != mixed(a) || (present(b) & ~present(a)) != 0) {
    const TagId draft = copy(a);
    masks_[draft] = {present(a) | present(b), differing};
    for_each_bit(present(b), [&](FieldId field) {
      values_[draft * width_ + field] = (differing & field_bit(field)) != 0 ? 0 : value(b, field);
    });
    result = intern_last();
  }
  recent = {b, a, result};
  return result;
}

TagId TagTable::remove(TagId tag, FieldMask fields) {
  Recent& recent = removals_[cache_slot(tag, fields)];
  if (recent.tag == tag && recent.operand == fields) return recent.result;
  const TagId draft = copy(tag);
  masks_[draft] = {present(tag) & ~fields, mixed(tag) & ~fields};
  for_each_bit(present(tag) & fields, [&](FieldId field) { values_[draft * width_ + field] = 0; });
  recent = {fields, tag, intern_last()};
  return recent.result;
}

std::string TagTable::spell(TagId tag) const {
  std::vector<std::string> parts;
  for_each_bit(present(tag), [&](FieldId field) {
    const bool is_mixed = (mixed(tag) & field_bit(field)) != 0;
    parts.push_back(name(field) + "=" + (is_mixed ? "mixed" : std::to_string(value(tag, field))));
  });
  return "{" + join(parts) + "}";
}

std::string TagTable::spell_names(FieldMask fields) const {
  std::vector<std::string> parts;
  for_each_bit(fields, [&](FieldId field) { parts.push_back(text("`{}`", name(field))); });
  return join(parts);
}

}  // namespace pavo::sim

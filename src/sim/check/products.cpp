#include "sim/check/products.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"
#include "sim/check/trail.h"

namespace pavo::sim {
namespace {

constexpr int largest_depth = 32;

constexpr std::array<Shadow, largest_depth> zeros = [] {
  std::array<Shadow, largest_depth> line{};
  line.fill(Shadows::zero);
  return line;
}();

bool is_special(const Node& node) {
  return node.is_garbage() || (node.is_constant() && std::isinf(node.constant()));
}

}  // namespace

void Products::summarise(const Product& product, int matrix, FieldMask consumed,
                         std::vector<Line>& lines) {
  lines.clear();
  const int count = matrix == Product::left ? Product::rows : product.columns;
  const Shadow* start = product.shadows[matrix].data();
  for (int number = 0; number < count; ++number, start += product.depth) {
    if (std::memcmp(start, zeros.data(), product.depth * sizeof(Shadow)) == 0) continue;
    Line line{number, {start, static_cast<size_t>(product.depth)}};
    for (int k = 0; k < product.depth; ++k) {
      if (start[k] == Shadows::zero) continue;
      const Node& node = shadows_[start[k]];
      const FieldMask present = shadows_.tags.present(node.tag);
      line.special |= is_special(node);
      line.fields |= present;
      if (line.nonzero == 0) {
        line.rest = shadows_.tags.without(node.tag, consumed);
      } else if (line.uniform) {
        line.uniform = shadows_.tags.equal_but_for(line.rest, node.tag, consumed);
      }
      line.nonzero |= 1U << k;
    }
    line.kept = shadows_.keep_line(line.elements);
    lines.push_back(line);
  }
}

/// One of each set of lines that are alike in these fields.
std::vector<const Products::Line*> Products::distinct(const std::vector<Line>& lines,
                                                      FieldMask fields) const {
  std::vector<uint64_t> seen;
  std::vector<const Line*> found;
  for (const Line& line : lines) {
    uint64_t hash = line.nonzero;
    for_each_bit(line.nonzero, [&](int k) {
      hash = hash * 0x9E3779B97F4A7C15 + shadows_.tags.hash(shadows_[line.elements[k]].tag, fields);
    });
    if (std::find(seen.begin(), seen.end(), hash) != seen.end()) continue;
    seen.push_back(hash);
    found.push_back(&line);
  }
  return found;
}

FieldMask Products::common_fields() const {
  const auto fields_of = [](const std::vector<Line>& lines) {
    FieldMask fields = 0;
    for (const Line& line : lines) fields |= line.fields;
    return fields;
  };
  return fields_of(rows_) & fields_of(columns_);
}

int Products::summing_lane(const Line& row, const Line& column) const {
  return product_->holders[row.number * product_->columns + column.number];
}

void Products::check_invariant(const Warp& warp) const {
  if (run_.surveys(warp, FindingKind::TagMismatch)) return survey(warp);
  const FieldMask common = common_fields();
  if (common == 0) return;
  const std::vector<const Line*> columns = distinct(columns_, common);
  for (const Line* row : distinct(rows_, common)) {
    for (const Line* column : columns) check_pair(warp, *row, *column);
  }
}

FieldMask Products::disagreement(Shadow left, Shadow right) const {
  const TagTable& tags = shadows_.tags;
  const TagId a = shadows_[left].tag;
  const TagId b = shadows_[right].tag;
  const FieldMask both = tags.present(a) & tags.present(b);
  FieldMask wrong = both & (tags.mixed(a) | tags.mixed(b));
  for_each_bit(both, [&](FieldId field) {
    if (tags.value(a, field) != tags.value(b, field)) wrong |= field_bit(field);
  });
  return wrong;
}

/// Marks the factors where they lie in their tensors, with the thread that sums their product.
void Products::survey(const Warp& warp) const {
  const auto mark_pair = [&](const Line& row, const Line& column) {
    for_each_bit(row.nonzero & column.nonzero, [&](int k) {
      const bool wrong = disagreement(row.elements[k], column.elements[k]) != 0;
      for (const Shadow factor : {row.elements[k], column.elements[k]}) {
        if (shadows_[factor].kind != Node::Kind::Element) continue;
        const Shadows::Source source = Shadows::source(shadows_[factor]);
        const TensorMemory& tensor = run_.tensors[source.tensor];
        run_.survey->mark(tensor.name(), tensor.index_of(source.offset),
                          warp.thread(summing_lane(row, column)), wrong);
      }
    });
  };
  // Lines that are alike fare alike, so each line need meet only one of each sort.
  const FieldMask common = common_fields();
  for (const Line* column : distinct(columns_, common)) {
    for (const Line& row : rows_) mark_pair(row, *column);
  }
  for (const Line* row : distinct(rows_, common)) {
    for (const Line& column : columns_) mark_pair(*row, column);
  }
}

void Products::check_pair(const Warp& warp, const Line& row, const Line& column) const {
  for_each_bit(row.nonzero & column.nonzero, [&](int k) {
    const FieldMask wrong = disagreement(row.elements[k], column.elements[k]);
    if (wrong == 0) return;
    Problem problem{
        .kind = FindingKind::TagMismatch,
        .message = text("this {} multiplies elements that disagree on {}",
                        run_.op_as<tile::Wgmma>(warp.origin) != nullptr ? "wgmma" : "mma",
                        shadows_.tags.spell_names(wrong)),
        .hint =
            "the factors must agree on every field that both have: compare the origins of "
            "their tiles, and look for a missing `.T`"};
    add_trail(run_, shadows_, "left", row.elements[k], problem.trail, wrong);
    add_trail(run_, shadows_, "right", column.elements[k], problem.trail, wrong);
    for (const Shadow factor : {column.elements[k], row.elements[k]}) {
      if (shadows_[factor].kind != Node::Kind::Element) continue;
      const Shadows::Source source = Shadows::source(shadows_[factor]);
      problem.element = run_.tensors[source.tensor].index_of(source.offset);
    }
    Place place = run_.place(warp, 0);
    place.thread = warp.thread(summing_lane(row, column));
    run_.fail(place, std::move(problem));
  });
}

Shadow Products::accumulate(Shadow sum, const Line& row, const Line& column, OpId op) {
  const uint32_t live = row.nonzero & column.nonzero;
  if (live == 0 || is_special(shadows_[sum])) return sum;
  TagTable& tags = shadows_.tags;
  const auto rest = [&](const Line& line) {
    if (line.uniform) return line.rest;
    TagId all = no_fields;
    for_each_bit(live, [&](int k) {
      const TagId tag = shadows_[line.elements[k]].tag;
      all = tags.unite(all, tags.without(tag, shadows_.consumption(op).consumed));
    });
    return all;
  };
  return shadows_.products(sum, row.kept, column.kept, tags.unite(rest(row), rest(column)), op);
}

/// Garbage and infinities reach every sum of their row or column, whatever they are multiplied by.
void Products::spread_specials(Product& product, OpId op) {
  const auto spread = [&](int row, int column) {
    Shadow& sum = product.shadows[Product::sums][row * product.columns + column];
    for (int k = 0; k < product.depth && !shadows_[sum].is_garbage(); ++k) {
      const Shadow left = product.shadows[Product::left][row * product.depth + k];
      const Shadow right = product.shadows[Product::right][column * product.depth + k];
      if (!is_special(shadows_[left]) && !is_special(shadows_[right])) continue;
      sum = shadows_.merge(Over::Sum, sum, shadows_.multiply(left, right, op), op);
    }
  };
  for (const Line& row : rows_) {
    for (int column = 0; row.special && column < product.columns; ++column) {
      spread(row.number, column);
    }
  }
  for (const Line& column : columns_) {
    for (int row = 0; column.special && row < Product::rows; ++row) spread(row, column.number);
  }
}

void Products::multiply(const Warp& warp, Product& product) {
  expect(product.depth <= largest_depth, "a tensor-core instruction is too deep");
  product_ = &product;
  const FieldMask consumed = shadows_.consumption(warp.origin).consumed;
  summarise(product, Product::left, consumed, rows_);
  summarise(product, Product::right, consumed, columns_);
  check_invariant(warp);
  spread_specials(product, warp.origin);
  for (const Line& row : rows_) {
    Shadow* sums = &product.shadows[Product::sums][row.number * product.columns];
    for (const Line& column : columns_) {
      sums[column.number] = accumulate(sums[column.number], row, column, warp.origin);
    }
  }
}

}  // namespace pavo::sim

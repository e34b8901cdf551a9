// The sizes of tiles and blocks.
#include <algorithm>

#include "ir/tile_queries.h"
#include "rewrite/flow.h"
#include "rewrite/rewrites.h"
#include "rewrite/sizes.h"

namespace pavo::rewriting {
namespace {

constexpr int64_t rows_of_a_warp = 16;
constexpr int64_t most_accumulators =
    216;  ///< Of a thread, which also needs addresses and factors.

void need_plain_tiles(Draft& draft) {
  need(draft.built().buffers.empty() && !calls(draft.kernel, "thread_id"),
       "it manages its own threads or shared memory");
}

void set_warps(Draft& draft, int64_t count) {
  const Expression* named = option(draft.decorator(), "warps");
  if (named != nullptr && named->kind == Kind::String)
    return draft.set_constant(named->text, count);
  set_option(draft.decorator(), "warps", code("{}", count));
}

}  // namespace

void constants(Draft& draft, const Setting& setting) {
  for (const auto& [name, value] : setting) {
    need(std::ranges::count(draft.built().contract.constants, name, &ConstantParameter::name) > 0,
         "it has no such pv.Const");
    draft.set_constant(name, value);
  }
}

void tiling(Draft& draft, const Setting& setting) {
  need_plain_tiles(draft);
  const std::optional<Place> first =
      find(draft.grid().body, [](const Statement& each) { return is_call(each.value, "mma"); });
  need(first.has_value(), "no statement of it is one `pv.mma`");
  const Expression& product = first->statement().value;
  Sizes sizes(draft);
  const Sizes::Axes left = sizes.axes_of(*argument(product, 0, "x"));
  const Sizes::Axes result = sizes.axes_of(product);
  const int64_t depth =
      setting.at("depth_bytes") / size_in_bytes(draft.fact(*argument(product, 0, "x")).dtype);

  const std::tuple<Sizes::Size, int64_t, const char*> wanted[] = {
      {result[0], setting.at("rows"), "BM"},
      {result[1], setting.at("columns"), "BN"},
      {left[1], depth, "BK"}};
  std::vector<Sizes::Size> done;
  for (const auto& [size, value, name] : wanted) {
    const auto is_same = [&, size = size](Sizes::Size each) { return sizes.same(each, size); };
    if (!sizes.is_tunable(size) || std::ranges::any_of(done, is_same)) continue;
    sizes.set(size, value, name);
    done.push_back(size);
  }
  need(!done.empty(), "the sizes of its product cannot change");
  const int64_t rows = sizes.is_tunable(result[0]) ? setting.at("rows") : sizes.value(result[0]);
  set_warps(draft, rows > 192 ? 8 : std::max<int64_t>(4, rows / rows_of_a_warp));
  remove_dead_code(draft.kernel.body);

  draft.reread();
  int64_t accumulators = 0;
  for (const tile::Op& op : draft.built().ops) {
    if (op.as<tile::Mma>() != nullptr)
      accumulators += tile::element_count(draft.built().value(op.results[0]).shape);
  }
  const int threads = draft.built().warps * draft.target().warp_size;
  // A third warpgroup leaves each thread fewer registers.
  need(accumulators / threads <= std::min<int64_t>(most_accumulators, 50'000 / threads),
       "the products' results would not fit in registers");
}

void warps(Draft& draft, const Setting& setting) {
  need_plain_tiles(draft);
  need(!has_product(draft.grid()), "its products decide its warps");
  need(setting.at("warps") != draft.built().warps, "it has that many");
  set_warps(draft, setting.at("warps"));
}

void vector_width(Draft& draft, const Setting& setting) {
  need_plain_tiles(draft);
  need(!has_product(draft.grid()), "its products decide its tiles");
  Sizes sizes(draft);
  const Expression* largest = nullptr;
  const auto bytes_of = [&](const Expression* load) {
    if (load == nullptr) return int64_t{0};
    return tile::element_count(draft.fact(*load).shape) * size_in_bytes(draft.fact(*load).dtype);
  };
  walk(draft.grid().body, [&](Expression& each) {
    if (is_call(each, "load") && bytes_of(&each) > bytes_of(largest)) largest = &each;
  });
  need(largest != nullptr, "it loads no tile");
  const Sizes::Axes axes = sizes.axes_of(*largest);
  const auto axis = std::find_if(axes.rbegin(), axes.rend(),
                                 [&](Sizes::Size each) { return sizes.is_tunable(each); });
  need(axis != axes.rend(), "the sizes of its largest load cannot change");
  const int64_t wanted = setting.at("bytes") * draft.built().warps * draft.target().warp_size;
  const int64_t size = sizes.value(*axis) * wanted / bytes_of(largest);
  need(size >= 1 && size != sizes.value(*axis), "no other size gives each thread that much");
  sizes.set(*axis, size, "BLOCK");
  remove_dead_code(draft.kernel.body);
}

}  // namespace pavo::rewriting

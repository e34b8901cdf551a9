// Reads a cluster's TOML.
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "front/suggest.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "syntax/lexer.h"
#include "training/cluster/files.h"
#include "training/cluster/units.h"

namespace pavo::cluster {
namespace {

constexpr int format_version = 1;
constexpr int usual_group_size = 8;
constexpr int most_gpus = 16384;
constexpr int most_groups = 32;
constexpr int most_tokens = 1 << 20;
constexpr const char* catalogue =
#include "training/cluster/cards.inc"
    ;

using File = std::shared_ptr<const SourceFile>;

Span span_of(const File& file, const toml::source_region& region) {
  return {file, static_cast<int>(region.begin.line), static_cast<int>(region.begin.column), 1};
}

toml::table parse(const File& file) {
  try {
    return toml::parse(file->text);
  } catch (const toml::parse_error& error) {
    runtime::refuse(text("this is not TOML: {}", error.description()), {},
                    span_of(file, error.source()));
  }
}

/// A table whose keys are checked first, so that a misspelt one is not reported as a missing one.
class Table {
 public:
  Table(File file, const toml::node& node, std::string title, const std::vector<std::string>& keys)
      : file_(std::move(file)), table_(node.as_table()), title_(std::move(title)) {
    if (table_ == nullptr) fail(node, text("{} must be a table", title_));
    for (const auto& [key, _] : *table_) {
      const std::string name(key.str());
      if (keys.empty() || std::ranges::count(keys, name) > 0) continue;
      runtime::refuse(text("{} has no key `{}`", title_, name),
                      front::suggest(name, keys, "it has " + join(keys)),
                      span_of(file_, key.source()));
    }
  }

  const toml::table& entries() const { return *table_; }
  bool has(const std::string& key) const { return table_->contains(key); }
  Span span(const toml::node& node) const { return span_of(file_, node.source()); }

  [[noreturn]] void fail(const toml::node& node, std::string message, std::string hint = {}) const {
    runtime::refuse(std::move(message), std::move(hint), span(node));
  }

  const toml::node& at(const std::string& key) const {
    if (!has(key)) fail(*table_, text("{} lacks `{}`", title_, key), "see `pavo docs cluster`");
    return *table_->get(key);
  }

  Table table(const toml::node& node, std::string title,
              const std::vector<std::string>& keys) const {
    return {file_, node, std::move(title), keys};
  }

  const toml::array& list(const std::string& key) const {
    const toml::array* array = at(key).as_array();
    if (array == nullptr || array->empty())
      fail(at(key), text("`{}` must be a list of at least one item", key));
    return *array;
  }

  std::string string(const std::string& key) const {
    if (!at(key).is_string()) fail(at(key), text("`{}` must be a string", key));
    return at(key).as_string()->get();
  }

  int integer(const toml::node& node, const std::string& key, int least, int most) const {
    const int64_t value = node.value_exact<int64_t>().value_or(least - 1);
    if (value < least || value > most)
      fail(node, text("`{}` must be a whole number from {} to {}", key, least, most));
    return static_cast<int>(value);
  }
  int integer(const std::string& key, int least, int most) const {
    return integer(at(key), key, least, most);
  }

  double number(const std::string& key, double least, double most) const {
    const double value = at(key).is_number() ? at(key).value_or(-1.0) : -1;
    if (!(value >= least && value <= most))
      fail(at(key), text("`{}` must be a number from {} to {}", key, least, most));
    return value;
  }

  double quantity(const std::string& key, Measure measure) const {
    const toml::node& node = at(key);
    const std::string written = node.is_number() ? text("{}", node.value_or(0.0)) : string(key);
    const double value = parse_quantity(written, measure, span(node));
    if (measure == Measure::Time ? value > 1e6 : value < 1e5 || value > 1e20)
      fail(node, text("`{}` of {} is out of any real range", key, written));
    return value;
  }

 private:
  File file_;
  const toml::table* table_;
  std::string title_;
};

using Cards = std::map<std::string, Card>;

/// A card that is already known keeps what the table does not give.
void read_cards(const Table& tables, Cards& cards) {
  for (const auto& [key, node] : tables.entries()) {
    const std::string name(key.str());
    const Table table = tables.table(node, text("the card `{}`", name),
                                     {"memory", "flops", "bandwidth", "link", "compute_efficiency",
                                      "memory_efficiency", "layer_time", "source"});
    const bool is_new = !cards.contains(name);
    Card& card = cards[name];
    card.name = name;
    const auto read = [&](double& field, const char* field_key, Measure measure) {
      if (is_new || table.has(field_key)) field = table.quantity(field_key, measure);
    };
    read(card.memory, "memory", Measure::Bytes);
    read(card.flops, "flops", Measure::Arithmetic);
    read(card.bandwidth, "bandwidth", Measure::Bandwidth);
    read(card.link, "link", Measure::Bandwidth);
    if (table.has("compute_efficiency"))
      card.compute_efficiency = table.number("compute_efficiency", 0.01, 1);
    if (table.has("memory_efficiency"))
      card.memory_efficiency = table.number("memory_efficiency", 0.01, 1);
    if (table.has("layer_time")) card.layer_seconds = table.quantity("layer_time", Measure::Time);
  }
}

Group read_group(const Table& table, const Cards& cards, bool needs_price) {
  const std::string name = table.string("card");
  if (!cards.contains(name)) {
    std::vector<std::string> names;
    for (const auto& [known, _] : cards) names.push_back(known);
    table.fail(table.at("card"), text("there is no card `{}`", name),
               text("the cards are {}; a [cards.NAME] table adds one", join(names)));
  }
  Group group{cards.at(name), table.integer("gpus", 1, 128),
              table.has("count") ? table.integer("count", 1, most_gpus) : 1,
              table.quantity("network", Measure::Bandwidth)};
  if (table.has("link")) group.card.link = table.quantity("link", Measure::Bandwidth);
  if (table.has("zone")) group.zone = table.string("zone");
  if (needs_price || table.has("price")) group.price = table.number("price", 1e-6, 1e9);
  return group;
}

bool are_alike(const Group& a, const Group& b) {
  const auto traits = [](const Group& group) {
    return std::tie(group.card.name, group.card.link, group.gpus, group.network, group.price,
                    group.zone);
  };
  return traits(a) == traits(b);
}

Fleet read_fleet(const Table& top, bool needs_prices) {
  Cards cards;
  const File built_in = syntax::make_source("cards.toml", catalogue);
  const toml::table known = parse(built_in);
  read_cards({built_in, known, "the catalogue", {}}, cards);
  if (top.has("cards")) read_cards(top.table(top.at("cards"), "`cards`", {}), cards);

  Fleet fleet;
  bool has_zones = top.has("between_zones");
  for (const toml::node& node : top.list("nodes")) {
    const Table table =
        top.table(node, "[[nodes]]", {"card", "gpus", "count", "network", "link", "price", "zone"});
    const Group group = read_group(table, cards, needs_prices);
    const auto same = std::ranges::find_if(
        fleet.groups, [&](const Group& each) { return are_alike(each, group); });
    if (same == fleet.groups.end()) {
      fleet.groups.push_back(group);
    } else {
      same->nodes += group.nodes;
    }
    if (fleet.gpus() > most_gpus || fleet.groups.size() > most_groups)
      top.fail(node,
               text("a fleet has at most {} GPUs, in {} kinds of node", most_gpus, most_groups));
    has_zones |= group.zone != fleet.groups[0].zone;
  }
  if (has_zones) fleet.between_zones = top.quantity("between_zones", Measure::Bandwidth);
  return fleet;
}

Lengths read_lengths(const Table& top) {
  const Table table =
      top.table(top.at("lengths"), "[lengths]", {"median", "sigma", "most", "observed"});
  if (!table.has("observed")) {
    const int most = table.integer("most", 1, most_tokens);
    const double median = table.number("median", 1, most);
    return Lengths::log_normal(median, table.number("sigma", 0, 4), most);
  }
  if (table.entries().size() > 1)
    table.fail(table.at("observed"), "`observed` stands in place of `median`, `sigma` and `most`");
  std::vector<int64_t> lengths;
  for (const toml::node& node : table.list("observed"))
    lengths.push_back(table.integer(node, "observed", 1, most_tokens));
  return Lengths::observed(lengths);
}

std::string model_path(const Table& top, const std::string& beside) {
  std::filesystem::path path = std::filesystem::path(beside).parent_path() / top.string("model");
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) path /= "config.json";
  if (!std::filesystem::is_regular_file(path, error)) {
    top.fail(top.at("model"), text("there is no file `{}`", path.string()),
             "name a model's config.json, or its folder, starting from this file's folder");
  }
  return path;
}

/// A group of one has nothing to be compared with.
int default_group_size(int batch) {
  for (int size = usual_group_size; size > 1; --size)
    if (batch % size == 0) return size;
  return batch;
}

}  // namespace

Problem read_problem(const std::string& path, bool needs_prices) {
  const File file = syntax::make_source(path, runtime::read_file(path));
  const toml::table contents = parse(file);
  const Table any(file, contents, "a cluster's file", {});
  if (any.has("version") && any.at("version").value_exact<int64_t>() != format_version)
    any.fail(any.at("version"),
             text("this Pavo reads cluster files of version {}", format_version));
  const Table top =
      any.table(contents, "a cluster's file",
                {"version", "model", "batch", "group_size", "prompt_tokens", "staleness",
                 "reward_time", "lengths", "between_zones", "nodes", "cards"});
  top.at("version");
  Workload workload{top.integer("batch", 1, 1 << 16), top.integer("prompt_tokens", 1, most_tokens),
                    top.integer("staleness", 0, 32), top.quantity("reward_time", Measure::Time),
                    std::make_shared<Lengths>(read_lengths(top))};
  workload.group_size = top.has("group_size") ? top.integer("group_size", 1, workload.batch)
                                              : default_group_size(workload.batch);
  if (workload.batch % workload.group_size != 0)
    top.fail(top.at("group_size"),
             text("`group_size` must divide the batch of {}", workload.batch));
  const std::string config = model_path(top, path);
  return {parse_model(config, runtime::read_file(config)), workload, read_fleet(top, needs_prices),
          top.span(top.at("model")), config};
}

}  // namespace pavo::cluster

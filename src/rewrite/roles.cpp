// One role that loads and one that multiplies, and how they share a multiprocessor.
#include <algorithm>

#include "ir/tile_queries.h"
#include "rewrite/rewrites.h"
#include "rewrite/staging.h"

namespace pavo::rewriting {
namespace {

constexpr int warpgroup = 4;
/// Of a thread in a warpgroup that holds a whole tile.
constexpr int64_t most_accumulators = 192;

class Splitter {
 public:
  explicit Splitter(Draft& draft) : draft_(draft) {}

  void run() {
    const Block body = draft_.grid().body;
    const auto own =
        std::ranges::find_if_not(body, [&](const Statement& each) { return is_common(each); });
    Block loading(own, body.end());
    Block multiplying = loading;
    split(loading, multiplying, false);
    need(!pipes_.empty(), "it stages no loaded factor");
    loading = slice(loading, [&](const Statement& each) { return reads_pipe(each); });
    need(std::ranges::none_of(loading, has_product), "a staged factor depends on a product");
    remove_dead_code(multiplying);

    Block both = lines(
        "with pv.role(\"load\", warps={}):\n    pass\n\nwith pv.role(\"math\", warps={}):\n    "
        "pass",
        warpgroup, draft_.built().warps);
    both[0].after_blank_line = true;
    both[0].body = std::move(loading);
    both[1].body = std::move(multiplying);
    draft_.grid().body.assign(body.begin(), own);
    append(draft_.grid().body, std::move(both));
    declare_pipes();
    remove_option(draft_.decorator(), "warps");
  }

 private:
  struct Pipe {
    std::string name;
    std::vector<std::string> buffers;
    bool in_loop = false;
  };

  /// Scalar code at the top of an item, which all roles can share.
  bool is_common(const Statement& statement) const {
    if (statement.kind == Statement::Kind::If)
      return statement.body[0].kind == Statement::Kind::Continue;
    return draft_.definition(assigned_name(statement)) != nullptr &&
           !contains(statement,
                     [&](const Expression& each) { return draft_.fact(each).is_tile(); });
  }

  bool reads_pipe(const Statement& statement) const {
    return statement.body.empty() && overlap(reads(statement), handles_);
  }

  Block filling(const std::vector<Fill>& fills, const std::string& pipe,
                const std::string& slot) const {
    Block block = fills.size() > 1 ? lines("{} = {}.acquire()", slot, pipe) : Block();
    for (const Fill& fill : fills) {
      const Expression target =
          fills.size() > 1 ? code("{}.{}", slot, fill.buffer) : code("{}.acquire().data", pipe);
      block.push_back(as_copy(draft_, fill, target, true)
                          .value_or(line("pv.store({}, {})", target, fill.value)));
    }
    append(block, lines("{}.commit()", pipe));
    return block;
  }

  /// The statement after the last that uses these buffers, from `position` on.
  static size_t after_last_use(const Block& block, size_t position, const Names& buffers) {
    size_t end = position;
    for (size_t i = position; i < block.size(); ++i) {
      if (overlap(reads(block[i]), buffers) || (i == end && is_call(block[i], "wgmma_wait")))
        end = i + 1;
    }
    return end;
  }

  /// The two start as copies of one block.
  void split(Block& loading, Block& multiplying, bool in_loop) {
    for (size_t i = 0; i < loading.size(); ++i) {
      if (loading[i].kind == Statement::Kind::Define) continue;
      const bool loops = in_loop || loading[i].kind == Statement::Kind::For;
      split(loading[i].body, multiplying[i].body, loops);
      split(loading[i].otherwise, multiplying[i].otherwise, loops);
    }
    // From the last, so that the two blocks stay alike before each edit.
    for (size_t i = loading.size(); i-- > 0;) {
      const std::vector<Fill> fills = fills_at(draft_, loading, i);
      if (fills.empty()) continue;
      const bool is_single = fills.size() == 1;
      Pipe pipe{draft_.fresh(is_single ? fills[0].buffer + "_pipe" : "pipe"), {}, in_loop};
      const std::string slot = is_single ? "" : draft_.fresh("slot");
      Replacements fields;
      for (const Fill& fill : fills) {
        pipe.buffers.push_back(fill.buffer);
        if (!is_single) fields[fill.buffer] = code("{}.{}", slot, fill.buffer);
      }
      replace(loading, i, fills.size() + 2, filling(fills, pipe.name, slot));
      replace(multiplying, i, fills.size() + 2,
              is_single ? lines("{} = {}.wait().data", fills[0].buffer, pipe.name)
                        : lines("{} = {}.wait()", slot, pipe.name));
      const size_t end =
          after_last_use(multiplying, i + 1, {pipe.buffers.begin(), pipe.buffers.end()});
      for (size_t use = i + 1; use < end; ++use) substitute(multiplying[use], fields);
      insert(multiplying, end, lines("{}.release()", pipe.name));
      handles_.insert({pipe.name, slot});
      pipes_.insert(pipes_.begin(), std::move(pipe));
    }
  }

  void declare_pipes() {
    const std::string stages = draft_.fresh("STAGES");
    for (const Pipe& pipe : pipes_) {
      const std::string buffers = join(pipe.buffers, ", ", [&](const std::string& buffer) {
        return splice("{}={}", pipe.buffers.size() == 1 ? "data" : buffer,
                      take_declaration(draft_, buffer));
      });
      draft_.declare(
          lines("{} = pv.pipe({}, {})", pipe.name, pipe.in_loop ? stages : "1", buffers));
      if (pipe.in_loop) draft_.set_constant(stages, 2);
    }
  }

  Draft& draft_;
  std::vector<Pipe> pipes_;
  Names handles_;  ///< The pipes and their slots.
};

}  // namespace

void roles(Draft& draft, const Setting& /*setting*/) {
  need(draft.target().has_tma, "the target has no TMA");
  need(tile::roles(draft.built()).empty(), "it has roles already");
  Splitter(draft).run();
}

void ping_pong(Draft& draft, const Setting& /*setting*/) {
  need(option(draft.grid().value, "persistent") != nullptr, "its grid is not persistent");
  Statement& role = math_role(draft);
  need(role.targets.empty() && option(role.value, "copies") == nullptr,
       "its role has copies already");
  need(draft.built().pipes.size() == 1, "it has more than one pipe");
  const auto is_piped = [](const tile::Buffer& each) { return each.pipe != tile::absent; };
  need(std::ranges::all_of(draft.built().buffers, is_piped), "the copies would share a buffer");
  int64_t accumulators = 0;
  for (const tile::Op& op : draft.built().ops) {
    if (op.as<tile::Wgmma>() != nullptr)
      accumulators += tile::element_count(draft.built().value(op.results[0]).shape);
  }
  need(accumulators > 0, "it has no wgmma");
  need(accumulators <= most_accumulators * warpgroup * draft.target().warp_size,
       "one warpgroup cannot hold its tile");
  set_option(role.value, "warps", code("{}", warpgroup));
  set_option(role.value, "copies", code("2"));
  set_option(role.value, "alternate", code("True"));
  // Three warpgroups have too few registers each for a tile that one of them holds.
  draft.reread();
  registers(draft, {{"lean", 0}});
}

void registers(Draft& draft, const Setting& setting) {
  need(draft.target().has_register_handover, "the target cannot move registers between roles");
  const std::vector<tile::OpId> both = tile::roles(draft.built());
  const int groups = draft.built().warps / warpgroup;
  need(both.size() == 2 && groups >= 3,
       "each of its threads has all the registers that it can use");
  Statement& math = math_role(draft);
  Statement& load = find(draft.grid().body, [&](const Statement& each) {
                      return each.kind == Statement::Kind::With && &each != &math;
                    })->statement();
  const bool is_lean = setting.at("lean") != 0;
  const int loader = calls(load, "store")        ? (is_lean ? 88 : 120)
                     : calls(load, "copy_async") ? (is_lean ? 56 : 72)
                                                 : (is_lean ? 24 : 40);
  const int each = draft.target().registers_per_processor / (groups * 128) / 8 * 8;
  set_option(load.value, "registers", code("{}", loader));
  set_option(math.value, "registers", code("{}", (each * groups - loader) / (groups - 1) / 8 * 8));
}

void stages(Draft& draft, const Setting& setting) {
  std::string constant;
  for (const Statement& statement : draft.kernel.body) {
    if (!is_call(statement.value, "pipe")) continue;
    const Expression& count = *argument(statement.value, 0, "stages");
    const auto& constants = draft.built().contract.constants;
    if (std::ranges::count(constants, print(count), &ConstantParameter::name) > 0)
      constant = count.text;
  }
  need(!constant.empty(), "no pv.Const gives the stages of a pipe");
  int64_t fixed = 0;
  int64_t each_stage = 0;
  for (const tile::Buffer& buffer : draft.built().buffers) {
    const bool grows = buffer.pipe != tile::absent && draft.built().pipes[buffer.pipe].stages > 1;
    (grows ? each_stage : fixed) += tile::element_count(buffer.shape) * size_in_bytes(buffer.dtype);
  }
  need(each_stage > 0, "its pipes have one stage");
  int64_t count =
      std::min(setting.at("most"), (draft.target().max_shared_bytes - fixed) / each_stage);
  // The compiler may need some of the room as well.
  for (; count > 2; --count) {
    draft.set_constant(constant, count);
    if (draft.fits()) return;
  }
  throw NotApplicable("there is no room for a third stage");
}

}  // namespace pavo::rewriting

#include "training/reward/taint/pattern.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <string>
#include <vector>

namespace pavo::reward {
namespace {

constexpr int most_copies = 8;  ///< A repeat with a higher bound counts as having none.
constexpr int deepest_group = 50;
constexpr size_t most_positions = 1000;

struct Unreadable {};

struct Node {
  enum class Kind : uint8_t { Character, Sequence, Choice, Repeat, Start, End, Assertion };
  Kind kind = Kind::Sequence;
  Alphabet characters;
  std::vector<Node> children;
  int least = 0;
  int most = 0;
  bool is_atomic = false;
};
using enum Node::Kind;

size_t place_of(char character) { return std::min<size_t>(static_cast<uint8_t>(character), 127); }

Alphabet between(size_t first, size_t last) {
  Alphabet result;
  for (; first <= last; ++first) result.set(first);
  return result;
}

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  Node whole() {
    Node result = choice(0);
    if (!rest_.empty()) throw Unreadable();
    return result;
  }
  bool is_multiline = false;

 private:
  bool accept(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  char next() {
    if (rest_.empty()) throw Unreadable();
    const char first = rest_[0];
    rest_.remove_prefix(1);
    return first;
  }
  int number(int otherwise, int base = 10, size_t digits = 9) {
    const std::string_view head = rest_.substr(0, digits);
    rest_.remove_prefix(std::from_chars(head.begin(), head.end(), otherwise, base).ptr -
                        head.begin());
    return otherwise;
  }

  void skip_layout() {
    while (is_verbose_ && rest_.find_first_of(" \t\r\n#") == 0)
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
  }

  Node choice(int depth) {
    if (depth > deepest_group) throw Unreadable();
    Node result{Choice};
    do {
      Node& sequence = result.children.emplace_back();
      for (skip_layout(); !rest_.empty() && rest_[0] != '|' && rest_[0] != ')'; skip_layout()) {
        sequence.children.push_back(repeated(atom(depth)));
      }
    } while (accept("|"));
    return result;
  }

  Node repeated(Node body) {
    Node result{Repeat, {}, {}, 0, INT32_MAX};
    skip_layout();
    const std::string_view before = rest_;
    if (accept("{")) {
      result.least = number(0);
      result.most = accept(",") ? number(INT32_MAX) : result.least;
      if (!accept("}")) rest_ = before;
    } else if (accept("+")) {
      result.least = 1;
    } else if (accept("?")) {
      result.most = 1;
    } else {
      accept("*");
    }
    if (rest_.size() == before.size()) return body;
    result.is_atomic = !accept("?") && accept("+");
    result.children.push_back(std::move(body));
    return result;
  }

  Node atom(int depth) {
    if (accept("(")) return group(depth);
    if (accept("^") || accept("\\A")) return {Start};
    if (accept("$") || accept("\\Z") || accept("\\z")) return {End};
    if (accept("\\b") || accept("\\B")) return {Assertion};
    if (accept(".")) return {Character, ~Alphabet()};
    if (!accept("[")) return {Character, character()};
    const bool is_negated = accept("^");
    Alphabet set;
    do {
      const Alphabet first = character();
      set |= first;
      if (rest_.starts_with("-]") || first.count() != 1 || !accept("-")) continue;
      const Alphabet last = character();
      const auto lowest = [](const Alphabet& each) { return 127 - each.to_string().rfind('1'); };
      set |= between(lowest(first), lowest(last));
    } while (!accept("]"));
    return {Character, is_negated ? ~set : set};
  }

  Node group(int depth) {
    const bool looks = accept("?=") || accept("?!") || accept("?<=") || accept("?<!");
    const bool is_atomic = accept("?>");
    if (accept("?P<")) {
      while (next() != '>') continue;
    } else if (accept("?")) {
      while (!rest_.starts_with(')') && !accept(":")) {
        const char flag = next();
        if (std::string_view("aiLmsux-").find(flag) == std::string_view::npos) throw Unreadable();
        is_multiline = is_multiline || flag == 'm';
        is_verbose_ = is_verbose_ || flag == 'x';
      }
      if (accept(")")) return {Assertion};
    }
    Node result = choice(depth + 1);
    if (!accept(")")) throw Unreadable();
    result.is_atomic = is_atomic;
    return looks ? Node{Assertion} : result;
  }

  Alphabet character() {
    if (!accept("\\")) return Alphabet().set(place_of(next()));
    const char letter = next();
    const Alphabet digits = between('0', '9');
    const Alphabet classes[] = {
        digits, alphabet_of(" \t\n\r\f\v"),
        digits | between('a', 'z') | between('A', 'Z') | alphabet_of("_\x7F")};
    if (const size_t at = std::string_view("dswDSW").find(letter); at != std::string_view::npos) {
      return at < 3 ? classes[at] : ~classes[at - 3];
    }
    if (const size_t at = std::string_view("nrtfv").find(letter); at != std::string_view::npos) {
      return Alphabet().set("\n\r\t\f\v"[at]);
    }
    if (letter == 'x' || letter == 'u') {
      return Alphabet().set(std::clamp(number(0, 16, letter == 'x' ? 2 : 4), 0, 127));
    }
    if (digits[place_of(letter)] || letter == 'N' || letter == 'U') throw Unreadable();
    return Alphabet().set(place_of(letter));
  }

  std::string_view rest_;
  bool is_verbose_ = false;
};

/// Glushkov's automaton, with an edge for each way in which one position can follow another.
class Automaton {
 public:
  struct Part {
    std::vector<int> first;
    std::vector<int> last;
    bool may_be_empty = true;
  };

  Part add(const Node& node) {
    Part result;
    if (node.kind == Character) {
      if (characters_.size() >= most_positions) throw Unreadable();
      const int position = static_cast<int>(characters_.size());
      characters_.push_back(node.characters);
      follows_.emplace_back();
      return {{position}, {position}, false};
    }
    if (node.kind == Repeat) return repeat(node);
    result.may_be_empty = node.kind != Choice;
    for (const Node& child : node.children) {
      Part part = add(child);
      if (node.kind == Sequence) {
        result = then(std::move(result), std::move(part));
        continue;
      }
      extend(result.first, part.first);
      extend(result.last, part.last);
      result.may_be_empty = result.may_be_empty || part.may_be_empty;
    }
    return result;
  }

  /// Whether two paths over one text can part and meet again. In a loop they can then do so anew.
  bool has_two_paths() const {
    std::vector<std::pair<int, int>> pending;
    std::set<std::pair<int, int>> seen;
    for (int i = 0; i < std::ssize(follows_); ++i) pending.emplace_back(i, i);
    for (size_t work = 0; !pending.empty();) {
      const auto [left, right] = pending.back();
      pending.pop_back();
      for (size_t i = 0; i < follows_[left].size(); ++i) {
        for (size_t j = left == right ? i + 1 : 0; j < follows_[right].size(); ++j) {
          if (++work > most_positions * most_positions) throw Unreadable();
          const std::pair<int, int> pair = std::minmax(follows_[left][i], follows_[right][j]);
          if ((characters_[pair.first] & characters_[pair.second]).none()) continue;
          if (pair.first == pair.second) return true;
          if (seen.insert(pair).second) pending.push_back(pair);
        }
      }
    }
    return false;
  }

 private:
  static void extend(std::vector<int>& list, const std::vector<int>& more) {
    list.insert(list.end(), more.begin(), more.end());
  }

  Part then(Part before, Part after) {
    for (const int position : before.last) extend(follows_[position], after.first);
    if (before.may_be_empty) extend(before.first, after.first);
    if (after.may_be_empty) extend(after.last, before.last);
    return {before.first, after.last, before.may_be_empty && after.may_be_empty};
  }

  Part repeat(const Node& node) {
    if (++repeats_ > most_positions) throw Unreadable();
    Part result;
    if (node.most > most_copies && node.most != node.least) {
      result = add(node.children[0]);
      if (!node.is_atomic && !node.children[0].is_atomic) then(result, result);
      result.may_be_empty = result.may_be_empty || node.least == 0;
      return result;
    }
    for (int copy = std::min(node.most, most_copies); copy > 0; --copy) {
      result = then(add(node.children[0]), result);
      result.may_be_empty = result.may_be_empty || copy > node.least;
    }
    return result;
  }

  std::vector<Alphabet> characters_;
  std::vector<std::vector<int>> follows_;
  size_t repeats_ = 0;
};

bool may_fail(const Node& node) {
  if (node.kind == Repeat && node.least == 0) return false;
  return node.children.empty() ? node.kind != Sequence
                               : std::ranges::any_of(node.children, may_fail);
}

void survey(const Node& node, bool is_followed, Pattern& pattern) {
  pattern.alphabet |= node.characters;
  if (node.kind == Repeat && node.most > most_copies && !node.is_atomic) {
    Automaton automaton;
    automaton.add({Repeat, {}, node.children, 0, INT32_MAX});
    const bool is_ambiguous = automaton.has_two_paths();
    pattern.is_ambiguous = pattern.is_ambiguous || is_ambiguous;
    pattern.backtracks = pattern.backtracks || (is_ambiguous && is_followed);
  }
  for (auto child = node.children.rbegin(); child != node.children.rend(); ++child) {
    survey(*child, is_followed, pattern);
    is_followed = is_followed || (node.kind == Sequence && may_fail(*child));
  }
}

bool is_anchored(const Node& node, Node::Kind anchor) {
  const auto holds = [&](const Node& child) { return is_anchored(child, anchor); };
  if (node.kind == Choice) return std::ranges::all_of(node.children, holds);
  return node.kind == anchor ||
         (node.kind == Sequence && std::ranges::any_of(node.children, holds));
}

Alphabet singles(const Node& node) {
  Alphabet result = node.characters;
  if (node.kind == Sequence ? node.children.size() != 1 : node.least > 1) return result;
  for (const Node& child : node.children) result |= singles(child);
  return result;
}

}  // namespace

Alphabet alphabet_of(std::string_view characters) {
  Alphabet result;
  for (const char each : characters) result.set(place_of(each));
  return result;
}

std::optional<Pattern> study_pattern(std::string_view text) {
  try {
    Reader reader(text);
    const Node root = reader.whole();
    Pattern pattern{{},
                    !reader.is_multiline && is_anchored(root, Start),
                    !reader.is_multiline && is_anchored(root, End),
                    singles(root)};
    survey(root, false, pattern);
    return pattern;
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

}  // namespace pavo::reward

#include "syntax/file.h"

#include "base/text.h"
#include "syntax/marked.h"

namespace pavo::syntax {
namespace {

/// Each binding, prefixed by its kind: `=` assigned, `()` defined, `<` imported, `?` host code.
std::string bindings(const std::string& source) {
  return join(read_file("file.py", source).bindings, " ", [](const Binding& binding) {
    const char* prefixes[] = {"=", "()", "<", "?"};
    return prefixes[static_cast<int>(binding.kind)] + binding.name;
  });
}

TEST(File, ListsWhatTheTopLevelBinds) {
  const std::pair<const char*, const char*> table[] = {
      {"", ""},
      {"a, (b, c) = d = 1, (2, 3); e: int = 4\nf: int", "=a =b =c =d =e"},
      {"import a.b, c as d\nfrom . import (e, f as g,)\nfrom h import *", "<a <d <e <g <*"},
      {"@x\ndef f(a=1):\n    b = 2\nasync def g(): pass", "()f ?g"},
      {"class A:\n    b = 1\n    def c(self): d = 2\n", "?A"},
      {"@dataclass\nclass A: x: int = 1\nb = 2", "?A =b"},
      {"if x: a = 1\nelif y:\n    b += 2\nelse:\n    def c(): d = 1\n", "?a ?b ?c"},
      {"for a, (b, c) in x:\n    d = [e for e in y]\n", "?a ?b ?c ?d"},
      {"with f(x=1) as a, g as (b, c): pass", "?a ?b ?c"},
      {"try:\n    import a\nexcept E as b:\n    c = None\nfinally: pass", "<a ?b ?c"},
      {"match x:\n    case [a, *b]: c = 1\n    case P(): pass\n", "?a ?b ?c"},
      {"while (a := f()): del b, c[i]", "?a ?b ?c"},
      {"a[i].b = c.d = 1", "?a ?c"},
      {"f(a=1); b == 2; c = lambda d=1: d", "=c"},
      {"def f():\n    global a, b\n    a = 1\n", "()f ?a ?b"},
      {"a = {1: 2}\nb = 10 ** 40 + 0x10000000000000000 + 1j", "?a ?b"},
      {"type T[U] = list[U]\nmatch = 1", "?type ?T =match"},
      {"\xEF\xBB\xBF"
       "a = 1\r\nif x:\r\n\tb = \\\r\n 2\r\n\r\nc = 3\rd = 4",
       "=a ?b =c =d"},
      {"größe = 1  # ( ' \n\f\n  # \"\nπ = 1if x else 2", "=größe =π"},
      {"a = '(\\'' \"#\" r'\\'[' b\"\"\"\n x = \"1\n\"\"\"\nb = 1", "=a =b"},
      {R"(f"{x["a"]!r:>{w}} {{ {'}'} \N{DASH} {f"{y:#x}"}"; a = 1)", "=a"},
      {"f'''{x # }'''\n}''' rf'\\{y}'\nb = 1", "=b"},
  };
  for (const auto& [source, expected] : table) {
    EXPECT_EQ(bindings(source), expected) << source;
  }
}

TEST(File, RefusesWhatIsNotPython) {
  const std::pair<std::string, const char*> table[] = {
      {"x = $(1,\ny = 2\n", "never closed"},
      {"x = [1, 2$)\n", "does not match the `[` on line 1"},
      {"é = 1$]\n", "closes nothing"},
      {"x = $'abc\ny = 1'\n", "never closed"},
      {"x = $f'{a'\n", "never closed"},
      {"x = $\"\"\"abc\n", "never closed"},
      {"x = 1\n  $y = 2\n", "unexpected indentation"},
      {"if x:\n$y = 2\n", "indented block"},
      {"if x$:\n", "indented block"},
      {"if x:\n    a\n  $b\n", "matches no enclosing block"},
      {"if x:\n        a\n\t$b\n", "tabs"},
      {"x = 1 $? 2\n", "unexpected character `?`"},
      {"x = a $− b\n", "ASCII"},
      {"x = '$\xFF'\n", "UTF-8"},
      {"this $text was never code\n", "not valid Python"},
      {"$@decorator\nx = 1\n", "definition"},
      {"x = " + std::string(200, '(') + "$(", "too deeply"},
  };
  for (const auto& [source, words] : table) {
    expect_error_at_mark(source, FindingKind::Syntax, words,
                         [](const std::string& text) { read_file("file.py", text); });
  }
}

std::string brackets(const Expression& expression) {
  if (expression.children.empty()) return std::string(expression.source);
  return text("({})", join(expression.children, " ", brackets));
}

TEST(File, ParsesWithPythonsPrecedence) {
  const std::pair<const char*, const char*> table[] = {
      {"a - b - c * d", "((a b) (c d))"},
      {"-a ** -b ** c", "((a ((b c))))"},
      {"a | b ^ c & d << e + f", "(a (b (c (d (e f)))))"},
      {"a < b & c <= d", "(a (b c) d)"},
      {"not a == b and c or d", "((((a b)) c) d)"},
      {"a if b else c if d else e", "(b a (d c e))"},
      {"a.b[c, :d](e, f=g)", "(((a) (c ( d ))) e (g))"},
      {"[a for b in c if d]", "(a (b c) (d))"},
      {"lambda a: (a,), b", "(((a)) b)"},
  };
  for (const auto& [source, expected] : table) {
    const File file = read_file("file.py", text("x = {}", source));
    EXPECT_EQ(brackets(file.bindings.at(0).statement->value), expected) << source;
  }
}

TEST(File, SurvivesVeryLongChains) {
  for (const char* link : {"1 + ", "-", "not ", "lambda: ", "1 if 1 else ", "1 ** "}) {
    std::string source = "x = ";
    for (int i = 0; i < 20000; ++i) source += link;
    const File file = read_file("file.py", source + "1");
    ASSERT_TRUE(file.bindings.at(0).fault) << link;
    EXPECT_NE(file.bindings[0].fault->message.find("too deeply"), std::string::npos);
  }
}

}  // namespace
}  // namespace pavo::syntax

// Whole files: imports, constants, and the definitions that editors read.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "front/builtins.h"
#include "front/fixture.h"
#include "syntax/lexer.h"

namespace pavo::front {
namespace {

using Names = std::vector<std::string>;

class Imports : public testing::Test {
 protected:
  Imports() : folder_(testing::TempDir() + "pavo-imports-XXXXXX") {
    EXPECT_TRUE(mkdtemp(folder_.data()));
  }
  ~Imports() override { std::filesystem::remove_all(folder_); }

  std::string write(const std::string& name, const std::string& contents) const {
    const std::filesystem::path path = folder_ + "/" + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents;
    return path;
  }

  std::string folder_;
};

int64_t printed_integer(const tile::Kernel& kernel) {
  const ValueId value = kernel.ops.back().as<tile::Print>()->values.at(0);
  return kernel.definer(value).as<tile::Constant>()->integer;
}

TEST_F(Imports, HelpersSeeTheirOwnFile) {
  write("far/kit/sizes.py", "from .base import ONE\nTEN = 10 * ONE");
  write("far/kit/base.py", "ONE = 1");
  write("near.py",
        "from pavo import inline\nfrom kit.sizes import TEN\nB = 2\n"
        "@inline\ndef twice(a): return B * a + TEN");
  write("torch.py", "this is (not Python");
  const std::string path = write(
      "main.py", kernel_file(in_grid("pv.print(double(B) + near.B + kit.sizes.TEN + base.ONE)"),
                             "import torch, near, kit.sizes\nfrom near import twice as double\n"
                             "from kit import base"));
  const Module module = Module::from_file(path, {folder_ + "/far"});
  EXPECT_EQ(printed_integer(module.build("kernel")), 2 * 32 + 10 + 2 + 10 + 1);
  std::set<std::string> read;
  for (const auto& source : module.sources())
    read.insert(std::filesystem::path(source->path).stem());
  EXPECT_EQ(read, (std::set<std::string>{"main", "near", "sizes", "base"}));
}

TEST_F(Imports, ErrorsPointIntoTheHelperAndAtItsCall) {
  const std::string helper =
      write("lib.py", "import pavo\n@pavo.inline\ndef f(t):\n    return t + t.T");
  const std::string path = write("main.py", kernel_file(in_grid("f(t)"), "from lib import f"));
  try {
    Module::from_file(path).build("kernel");
    ADD_FAILURE();
  } catch (const UserError& error) {
    const Span& span = error.finding().span;
    EXPECT_EQ(std::pair(span.file->path, span.line), std::pair(helper, 4));
    ASSERT_TRUE(span.caller);
    EXPECT_EQ(std::pair(span.caller->file->path, span.caller->line), std::pair(path, 11));
  }
}

TEST_F(Imports, CyclesAndMissingFilesAreErrors) {
  write("a.py", "from b import C");
  write("b.py", "from a import C");
  const std::string path = write("main.py", kernel_file(in_grid("pv.print(C)"), "from a import C"));
  EXPECT_THROW(Module::from_file(path).build("kernel"), UserError);
  EXPECT_THROW(Module::from_file(folder_ + "/absent.py"), UserError);
  EXPECT_THROW(Module::from_file(folder_), UserError);
}

TEST(Module, FindsKernelsUnderEverySpelling) {
  const Module module = Module::from_text("file.py", R"(
import pavo, pavo as p, other
from pavo import kernel as k
from pavo import *
@pavo.kernel
def a():
    for i in pavo.grid(1): pass
@p.kernel(warps=2)
def b():
    for i in p.grid(1): pass
@k
def c():
    for i in grid(1): sync()
@other.kernel
def host(): yield {1}
)");
  ASSERT_EQ(module.kernel_names(), (Names{"a", "b", "c"}));
  EXPECT_EQ(module.build("a").warps, 4);
  EXPECT_EQ(module.build("b").warps, 2);
  EXPECT_TRUE(module.build("c").ops.back().as<tile::Sync>());
  EXPECT_THROW(module.build("host"), UserError);
}

TEST(Module, Constants) {
  const std::string source = kernel_file(in_grid("pv.print(B + 1 if FAST else B)"));
  EXPECT_EQ(Module::from_text("k.py", source).interface("kernel").constants, (Names{"B", "FAST"}));
  EXPECT_EQ(printed_integer(build(source)), 32);
  EXPECT_EQ(printed_integer(build(source, {{"B", 7}, {"FAST", 1}})), 8);
  EXPECT_THROW(build(source, {{"C", 1}}), UserError);
  EXPECT_THROW(build(source, {{"FAST", 2}}), UserError);

  const ConstantParameter constant = build(source, {{"B", 16}}).contract.constants.at(0);
  EXPECT_EQ(constant.choices, (std::vector<int64_t>{16, 32}));
  const Span& span = constant.default_span;
  EXPECT_EQ(span.file->line(span.line).substr(span.column - 3, span.length + 3), "= 32,");
}

/// The parameters of each public function of a Python file, and its other public names.
std::map<std::string, Names> definitions(const std::string& path) {
  const auto source = syntax::make_source(path, read_text(path));
  const std::vector<syntax::Token> tokens = syntax::tokenize(source);
  std::map<std::string, Names> found;
  for (size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at].column != 1) continue;
    if (tokens[at + 1].is(":")) found[std::string(tokens[at].text)];
    if (!tokens[at].is("def") && !tokens[at].is("class")) continue;
    Names& parameters = found[std::string(tokens[at + 1].text)];
    for (size_t i = at + 3; tokens[i].depth > 0; ++i) {
      if (tokens[i].depth == 1 && tokens[i + 1].is(":")) parameters.emplace_back(tokens[i].text);
    }
  }
  std::erase_if(found, [](const auto& entry) { return entry.first.starts_with('_'); });
  return found;
}

TEST(Module, EditorsAndTheManualKnowEveryBuiltin) {
  const std::string stubs = PAVO_SOURCE_DIR "/python/pavo/language.py";
  const std::string manual = read_text(PAVO_SOURCE_DIR "/docs/language.md");
  std::map<std::string, Names> table = {{"inline", {"function"}}};
  for (const std::string& name : builtin_names(Owner::Pavo)) {
    const Object value = find_builtin(Owner::Pavo, name).value();
    const auto* function = value.as<BuiltinFunction>();
    table[name] = function != nullptr ? parameter_names(*function->builtin) : Names{};
    EXPECT_NE(read_text(stubs).find(text("\"{}\",", name)), std::string::npos) << name;
    EXPECT_NE(manual.find("pv." + name), std::string::npos) << name;
  }
  EXPECT_EQ(definitions(stubs), table);
}

}  // namespace
}  // namespace pavo::front

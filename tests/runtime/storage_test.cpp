// Digests, files, the cache, records, .npy files and ptxas's log.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "runtime/cache.h"
#include "runtime/digest.h"
#include "runtime/files.h"
#include "runtime/npy.h"
#include "runtime/nvrtc.h"
#include "runtime/record.h"

namespace pavo::runtime {
namespace {

namespace fs = std::filesystem;

class Storage : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string folder_ = testing::TempDir() + "pavo-XXXXXX";
};

TEST(Digest, IsSha256) {
  EXPECT_EQ(digest(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(digest("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  EXPECT_EQ(digest(std::string(1'000'000, 'a')),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_F(Storage, AFileChangesOnlyAtItsCommit) {
  const std::string path = folder_ + "/file";
  replace_file(path, "old");
  fs::permissions(path, fs::perms::owner_all);
  PendingFile(path).write("abandoned");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);

  fs::create_symlink(path, folder_ + "/link");
  replace_file(folder_ + "/link", "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
  EXPECT_THROW(PendingFile{folder_}, UserError);
}

TEST_F(Storage, AnyDamageToAnEntryIsAMiss) {
  const Cache cache(folder_);
  ASSERT_TRUE(cache.store("key", "value"));
  EXPECT_EQ(cache.load("key"), "value");
  const std::string path = folder_ + "/" + digest("key");
  const std::string entry = read_file(path);
  for (size_t i = 0; i < entry.size(); i += 3) {
    std::string flipped = entry;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, entry.substr(0, i)}) {
      replace_file(path, damaged);
      EXPECT_EQ(cache.load("key"), std::nullopt) << i;
    }
  }
  replace_file(folder_ + "/" + digest("other"), entry);
  EXPECT_EQ(cache.load("other"), std::nullopt);
}

TEST_F(Storage, AnUnusableCacheKeepsNothing) {
  replace_file(folder_ + "/file", "");
  for (const Cache& cache : {Cache(folder_ + "/file/cache"), Cache("")}) {
    EXPECT_FALSE(cache.store("key", "value"));
    EXPECT_EQ(cache.load("key"), std::nullopt);
  }
}

TEST_F(Storage, AReadOnlyCacheIsStillRead) {
  const Cache cache(folder_);
  cache.store("key", "value");
  fs::permissions(folder_, static_cast<fs::perms>(0555));
  const auto try_cache = [&] {
    constexpr uid_t nobody = 65534;  // Root may write anywhere.
    if (geteuid() == 0 && seteuid(nobody) != 0) return false;
    return !cache.store("other", "value") && cache.load("key") == "value";
  };
  EXPECT_EXIT(_exit(try_cache() ? 0 : 1), testing::ExitedWithCode(0), "");
  fs::permissions(folder_, fs::perms::owner_all);
}

TEST_F(Storage, WritersMayRaceAndBeKilled) {
  const Cache cache(folder_);
  constexpr size_t length = 50'000;
  cache.store("key", std::string(length, 'a'));
  const auto is_whole = [&] {
    const std::optional<std::string> value = cache.load("key");
    return value && *value == std::string(length, value->front());
  };
  for (int round = 0; round < 4; ++round) {
    std::vector<pid_t> writers;
    for (const char letter : {'b', 'c', 'd'}) {
      const pid_t writer = fork();
      if (writer == 0) {
        while (true) cache.store("key", std::string(length, letter));
      }
      if (writer > 0) writers.push_back(writer);
    }
    for (const pid_t writer : writers) {
      for (int read = 0; read <= round; ++read) EXPECT_TRUE(is_whole());
      kill(writer, SIGKILL);
      waitpid(writer, nullptr, 0);
    }
    EXPECT_TRUE(is_whole());
  }
}

TEST(Record, KeepsALaunch) {
  const Expr n = Expr::variable("N", {1, 1000});
  const Expr s = Expr::variable("s");
  const Launch launch{
      .guard = (equal(s % 8, 0) && !(bit_xor(s, n) < 3)) || bit_and(s, n) > bit_or(s, pow2(n)),
      .aligned_tensors = {2, 0},
      .threads = 384,
      .shared_bytes = 1024,
      .cluster = 2,
      .work = ceil_div(n, 64) * max(s, n) - min(s, n),
      .persistent = true,
      .work_of_item = select(s > 0, Expr::apply("t", {n, s}), -7),
      .arguments = {{LaunchArgument::Kind::Integer, 3, n / s, DType::I64}},
      .tensor_maps = {{1, {64, 32}, 128, true}}};
  const std::string bytes = RecordWriter().launch(launch).strings({"a", ""}).bytes();
  RecordReader reader(bytes);
  const Launch read = reader.launch();
  EXPECT_EQ(reader.strings(), (std::vector<std::string>{"a", ""}));
  EXPECT_EQ(read.guard, launch.guard);
  EXPECT_EQ(read.tensor_maps, launch.tensor_maps);
  EXPECT_EQ(RecordWriter().launch(read).strings({"a", ""}).bytes(), bytes);
}

TEST(Npy, NarrowFloatsTravelAsFloat32) {
  HostTensor tensor(DType::BF16, {3});
  tensor.set(1, {.real = -1.5});
  const TensorParameter parameter{.name = "x", .dtype = DType::BF16, .shape = {3}};
  const std::string file = to_npy(tensor);
  EXPECT_NE(file.find("'descr': '<f4', 'fortran_order': False, 'shape': (3,)"), std::string::npos);
  EXPECT_EQ(file.size(), 128 + 3 * 4);
  EXPECT_EQ(parse_npy(file, "x.npy", parameter).bytes, tensor.bytes);
}

TEST(Npy, ADamagedFileIsReadOrRefused) {
  const TensorParameter parameter{.name = "x", .dtype = DType::I32, .shape = {2, 3}};
  const std::string file = to_npy(HostTensor(DType::I32, {2, 3}));
  for (size_t i = 0; i < file.size(); ++i) {
    EXPECT_THROW(parse_npy(file.substr(0, i), "x.npy", parameter), UserError) << i;
    for (const char byte : {'\0', '9', '-', '\'', '(', '\xFF'}) {
      std::string damaged = file;
      damaged[i] = byte;
      try {
        EXPECT_LE(parse_npy(damaged, "x.npy", parameter).bytes.size(), file.size());
      } catch (const UserError& error) {
        EXPECT_EQ(error.finding().kind, FindingKind::Usage);
      }
    }
  }
}

TEST(Assembler, SpillsAndSerialisationAreWarnings) {
  const std::string quiet =
      "ptxas         .     16 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
      "ptxas info    : Used 168 registers, used 1 barriers\n";
  EXPECT_TRUE(assembler_warnings(quiet).empty());
  const std::string note = "ptxas info    : (C7510) Potential Performance Loss: serialized\n";
  const std::string spill = "    8 bytes stack frame, 40 bytes spill stores, 44 bytes spill loads";
  EXPECT_EQ(assembler_warnings(note + quiet + note + spill),
            (std::vector<std::string>{"ptxas (C7510) Potential Performance Loss: serialized",
                                      "registers spill to memory: 40 bytes stored and 44 loaded"}));
}

}  // namespace
}  // namespace pavo::runtime

// Digests, files, the cache, records, .npy files and ptxas's log.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <map>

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

constexpr int64_t block = 4096;

void make_older(const std::string& path, int minutes) {
  fs::last_write_time(path, fs::file_time_type::clock::now() - std::chrono::minutes(minutes));
}

int64_t count_entries(const std::string& folder) {
  return std::count_if(fs::directory_iterator(folder), {}, [](const fs::directory_entry& file) {
    return file.path().filename().string().size() == digest_length;
  });
}

TEST_F(Storage, TheLeastRecentlyUsedEntryGoesFirst) {
  const Cache cache(folder_, 3 * block);
  int age = 10;
  for (const char* key : {"a", "b", "c"}) {
    ASSERT_TRUE(cache.store(key, key));
    make_older(folder_ + "/" + digest(key), age--);
  }
  EXPECT_EQ(cache.load("a"), "a");
  ASSERT_TRUE(cache.store("d", "d"));
  EXPECT_EQ(cache.load("b"), std::nullopt);
  EXPECT_FALSE(cache.store("too large", std::string(3 * block, 'x')));
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(cache.load(key), key);
}

TEST_F(Storage, TheLimitHoldsAfterEveryStore) {
  const Cache cache(folder_, 32 * block);
  for (int key = 0; key < 48; ++key) {
    ASSERT_TRUE(cache.store(std::to_string(key), "value"));
    EXPECT_LE(count_entries(folder_), 32);
    EXPECT_GE(count_entries(folder_), std::min(key + 1, 30));
  }
}

TEST_F(Storage, SweepsMayRace) {
  const Cache cache(folder_, 16 * block);
  const auto fill = [&](int writer) {
    for (int step = 0; step < 20; ++step) {
      const std::string key = std::to_string(100 * writer + step);
      if (!cache.store(key, key) || cache.load(key).value_or(key) != key) return 1;
    }
    return 0;
  };
  for (int writer = 0; writer < 4; ++writer) {
    if (fork() == 0) _exit(fill(writer));
  }
  for (int status = 0; wait(&status) > 0;) EXPECT_EQ(status, 0);
  // Writers that read the tally at once may each add an entry.
  EXPECT_LE(count_entries(folder_), 16 + 3);
  EXPECT_GE(count_entries(folder_), 8);
}

TEST_F(Storage, OnlyASweepRemovesLeftoversAndOnlyStaleOnes) {
  const Cache cache(folder_);
  cache.store("first", "");
  const std::string stale = folder_ + "/.pavo-1-0.tmp";
  const std::string fresh = folder_ + "/.pavo-2-0.tmp";
  replace_file(stale, "pavo ca");
  replace_file(fresh, "pavo ca");
  make_older(stale, 61);
  cache.store("second", "");
  EXPECT_TRUE(fs::exists(stale)) << "every store reads the folder";
  make_older(folder_ + "/.pavo-tally", 61);
  cache.store("third", "");
  EXPECT_FALSE(fs::exists(stale));
  EXPECT_TRUE(fs::exists(fresh));
}

TEST_F(Storage, OtherFilesAreNeitherRemovedNorCounted) {
  const std::string entry = "pavo cache 1\n" + std::string(2 * block, 'x');
  fs::create_directory(folder_ + "/" + digest("folder"));
  const std::map<std::string, std::string> files = {{"copy of an entry", entry},
                                                    {digest("blob"), std::string(2 * block, 'x')},
                                                    {digest("folder") + "/" + digest("a"), entry},
                                                    {".pavo-my-notes.tmp", "notes"},
                                                    {".pavo-1-0.tmp.saved", "notes"}};
  for (const auto& [name, contents] : files) {
    replace_file(folder_ + "/" + name, contents);
    make_older(folder_ + "/" + name, 1000);
  }
  const std::string link = folder_ + "/" + digest("link");
  fs::create_symlink("copy of an entry", link);

  const Cache cache(folder_, block);
  EXPECT_FALSE(cache.store("link", "value"));
  EXPECT_TRUE(cache.store("key", "value"));
  EXPECT_EQ(cache.load("key"), "value");
  EXPECT_TRUE(fs::is_symlink(link));
  for (const auto& [name, contents] : files) EXPECT_EQ(read_file(folder_ + "/" + name), contents);
}

TEST(CacheSize, ComesFromTheEnvironment) {
  const auto limit = [](const char* value) {
    setenv("PAVO_CACHE_SIZE", value, 1);
    return Cache::from_environment().limit();
  };
  EXPECT_EQ(limit("0"), 0);
  EXPECT_EQ(limit("5000"), 5000);
  EXPECT_EQ(limit("64k"), 64 << 10);
  EXPECT_EQ(limit("500MB"), 500 << 20);
  EXPECT_EQ(limit("1.5 GiB"), 3 << 29);
  for (const char* bad : {"G", "-1", "1X", "1GG", "nan", "inf", "1e30", "1iB"})
    EXPECT_THROW(limit(bad), UserError) << bad;
  EXPECT_EQ(limit(""), 1 << 30);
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

#include "training/sandbox/pager/coder.h"

#include <gtest/gtest.h>

#include <map>

#include "base/random.h"

namespace pavo::sandbox {
namespace {

Page noise(uint64_t seed) {
  Random random(seed);
  Page page;
  for (uint64_t& word : page) word = random.next();
  return page;
}

/// Words from a vocabulary that all such pages share.
Page prose(uint64_t seed) {
  const Page vocabulary = noise(0);
  Random random(seed);
  Page page;
  for (size_t word = 0; word < words_in_page; word += 4)
    std::copy_n(&vocabulary[4 * random.below(words_in_page / 4)], 4, &page[word]);
  return page;
}

/// Half is noise, which nothing but the same noise can shrink.
Page half_noise(uint64_t seed) {
  Page page = noise(seed);
  std::fill(page.begin() + words_in_page / 2, page.end(), 0);
  return page;
}

class CoderTest : public testing::Test {
 protected:
  Packed round_trip(const Page& page, Address address = 0) {
    Packed packed = coder.encode(address, page);
    if (packed) expect_decodes(packed, page, address);
    return packed;
  }

  void expect_decodes(const Packed& packed, const Page& page, Address address = 0) {
    Page back = noise(99);
    coder.decode(address, packed, back);
    EXPECT_EQ(back, page);
  }

  std::map<Address, Page> originals;
  Commons commons{[this](Address address, Page& page) {
    if (originals.contains(address)) page = originals[address];
    return originals.contains(address);
  }};
  Coder coder{commons};
};

TEST_F(CoderTest, RunsCodeAFilledPage) {
  Page page;
  page.fill(7);
  page.back() = 8;
  const Packed packed = round_trip(page);
  EXPECT_EQ(packed.codec(), Codec::runs);
  EXPECT_EQ(packed.code().size(), 20);
}

TEST_F(CoderTest, ADeltaCodesAChangeToAnyWordOfTheTemplate) {
  originals[page_size] = noise(1);
  EXPECT_EQ(round_trip(noise(1), page_size).codec(), Codec::delta);
  for (size_t word = 0; word < words_in_page; ++word) {
    Page page = noise(1);
    page[word] ^= uint64_t{1} << word % 64;
    const Packed packed = round_trip(page, page_size);
    EXPECT_EQ(packed.codec(), Codec::delta);
    EXPECT_LE(packed.code().size(), 7);
  }
}

TEST_F(CoderTest, TheCheapCodecWinsOnlyWhenItIsClose) {
  // zstd needs about 2,070 bytes for either page. A delta needs 10 for each word that differs.
  const auto codec_when_differing = [&](size_t words, uint64_t seed) {
    Page& original = originals[page_size] = half_noise(seed);
    for (size_t word = 0; word < words; ++word) original[word] = ~original[word];
    return round_trip(half_noise(seed), page_size).codec();
  };
  EXPECT_EQ(codec_when_differing(220, 1), Codec::delta);
  EXPECT_EQ(codec_when_differing(250, 2), Codec::zstd);
}

TEST_F(CoderTest, OnlyAPageThatShrinksIsTaken) {
  Page page = noise(1);
  EXPECT_FALSE(round_trip(page));
  std::fill_n(page.begin(), 20, 0);
  EXPECT_TRUE(round_trip(page));
}

TEST_F(CoderTest, APageLeansOnASiblingsAndKeepsItAlive) {
  Packed model = round_trip(half_noise(1));
  Page shifted = half_noise(1);
  std::rotate(shifted.begin(), shifted.begin() + 100, shifted.end());
  Packed packed = round_trip(shifted);
  EXPECT_EQ(packed.codec(), Codec::zstd_after_models);
  EXPECT_LT(packed.code().size(), model.code().size() / 10);
  model = {};
  commons.pool.sweep();
  Page back;
  Coder(commons).decode(0, packed, back);
  EXPECT_EQ(back, shifted);
}

TEST_F(CoderTest, AModelThatNothingNeedsIsFreed) {
  const Packed kept = round_trip(half_noise(1));
  round_trip(half_noise(2));
  commons.pool.sweep();
  EXPECT_EQ(commons.pool.sample(10), std::vector{kept});
}

TEST_F(CoderTest, APageThatLooksLikeADictionaryIsNoTrouble) {
  Page page = half_noise(1);
  page[0] = ZSTD_MAGIC_DICTIONARY;
  const Packed first = round_trip(page);
  EXPECT_TRUE(round_trip(page));
}

TEST_F(CoderTest, ADictionaryIsTrainedAndOlderPagesStillDecode) {
  std::vector<Packed> packed;
  for (uint64_t seed = 1; seed < 600; ++seed) packed.push_back(round_trip(half_noise(seed)));
  EXPECT_EQ(packed.front().dictionary(), 0);
  EXPECT_EQ(packed.back().dictionary(), 1);
  expect_decodes(packed.front(), half_noise(1));
}

TEST_F(CoderTest, ADictionaryShrinksWhatSiblingsHaveInCommon) {
  std::vector<Page> samples;
  for (uint64_t seed = 1; seed < 100; ++seed) samples.push_back(prose(seed));
  commons.dictionaries.train(samples);
  const Page page = prose(1000);
  EXPECT_LT(round_trip(page).code().size(), coder.encode_plainly(page).code().size() / 2);
}

TEST_F(CoderTest, ARevisionIsTheSameAPatchOrNothing) {
  Page page = half_noise(1);
  const Packed first = round_trip(page);
  EXPECT_EQ(coder.revise(0, page, first), first);
  Packed latest = first;
  for (const size_t word : {3, 500}) {
    ++page[word];
    latest = coder.revise(0, page, latest);
    ASSERT_EQ(latest.codec(), Codec::patch);
    EXPECT_EQ(latest.models()[0], first);
    expect_decodes(latest, page);
  }
  EXPECT_FALSE(coder.revise(0, half_noise(2), latest));
}

TEST_F(CoderTest, AWrongPageIsNeverReturned) {
  originals[page_size] = noise(1);
  const Packed packed = round_trip(noise(1), page_size);
  Page back;
  originals[page_size][77] ^= 1;
  EXPECT_THROW(coder.decode(page_size, packed, back), std::runtime_error);
  originals.clear();
  EXPECT_THROW(coder.decode(page_size, packed, back), std::runtime_error);
}

}  // namespace
}  // namespace pavo::sandbox

// The byte format of cache keys and entries: a sequence of integers, strings and launch plans.
//
// Keys include the build's identity, so only the build that wrote a record ever reads it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/launch.h"

namespace pavo::runtime {

class RecordWriter {
 public:
  RecordWriter& integer(int64_t value);
  RecordWriter& string(std::string_view value);
  RecordWriter& strings(const std::vector<std::string>& values);
  RecordWriter& expr(const Expr& value);
  RecordWriter& launch(const Launch& value);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  ExprMap<int64_t> written_;  ///< A repeated subexpression is written as its number.
};

/// Reads values in the order in which they were written.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  int64_t integer();
  std::string string();
  std::vector<std::string> strings();
  Expr expr();
  Launch launch();

 private:
  std::string_view take(size_t count);

  std::string_view rest_;
  Exprs read_;
};

}  // namespace pavo::runtime

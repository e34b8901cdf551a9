// A thin layer over SQLite. Failures are UserErrors that name the file.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace pavo::optimizer {

class Database {
 public:
  using Value = std::variant<int64_t, double, std::string>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    /// Each reads the next column.
    int64_t integer();
    double real();
    std::string string();

   private:
    sqlite3_stmt* statement_;
    int column_ = 0;
  };

  Database(std::string path, bool may_create);

  /// One statement, with a value for each `?`.
  void run(const std::string& sql, const std::vector<Value>& values = {},
           const std::function<void(Row)>& visit = nullptr);
  /// The first column of the first row, or 0.
  int64_t integer(const std::string& sql, const std::vector<Value>& values = {});

  const std::string& path() const { return path_; }

 private:
  void check(int status) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace pavo::optimizer

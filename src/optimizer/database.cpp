#include "optimizer/database.h"

#include <sqlite3.h>

#include "base/overloaded.h"
#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::optimizer {
namespace {

constexpr int milliseconds_to_wait_for_others = 60'000;

}  // namespace

int64_t Database::Row::integer() { return sqlite3_column_int64(statement_, column_++); }

double Database::Row::real() { return sqlite3_column_double(statement_, column_++); }

std::string Database::Row::string() {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column_));
  const size_t size = sqlite3_column_bytes(statement_, column_++);
  return bytes == nullptr ? "" : std::string(bytes, size);
}

Database::Database(std::string path, bool may_create)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(path_.c_str(), &opened,
                      SQLITE_OPEN_READWRITE | (may_create ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(opened);
  check(status);
  sqlite3_busy_timeout(opened, milliseconds_to_wait_for_others);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  runtime::refuse(text("cannot use the archive `{}`: {}", path_, sqlite3_errmsg(handle_.get())),
                  "name another with --archive");
}

void Database::run(const std::string& sql, const std::vector<Value>& values,
                   const std::function<void(Row)>& visit) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int position = 0;
  for (const Value& value : values) {
    ++position;
    check(std::visit(
        Overloaded{[&](int64_t number) { return sqlite3_bind_int64(statement, position, number); },
                   [&](double number) { return sqlite3_bind_double(statement, position, number); },
                   [&](const std::string& bytes) {
                     return sqlite3_bind_text64(statement, position, bytes.data(), bytes.size(),
                                                SQLITE_STATIC, SQLITE_UTF8);
                   }},
        value));
  }
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) visit(Row(statement));
  }
  check(status);
}

int64_t Database::integer(const std::string& sql, const std::vector<Value>& values) {
  int64_t result = 0;
  run(sql, values, [&](Row row) { result = row.integer(); });
  return result;
}

}  // namespace pavo::optimizer

#include "gateway/writes/timed_lookup.h"

#include <utility>

#include "gateway/reads/loader.h"

namespace freshet::gateway {
namespace {

constexpr std::chrono::seconds kLookupPatience{2};
constexpr std::chrono::milliseconds kPatienceAfterFailure{100};
constexpr std::chrono::milliseconds kRestAfterFailure{500};

}  // namespace

std::unique_ptr<RowSet> TimedLookup::Run(std::shared_ptr<const TableSchema> table,
                                         const ColumnIds& columns, std::vector<Key> keys) {
  if (query_.valid()) Await({});
  if (query_.valid() || Clock::now() < rest_until_) return nullptr;
  query_ = std::async(std::launch::async,
                      [this, table = std::move(table), columns, keys = std::move(keys)] {
                        auto rows = std::make_unique<RowSet>();
                        WithDatabase(source_, database_, [&](Database& database) {
                          rows->Clear();
                          database.Lookup(*table, columns, keys, *rows);
                        });
                        return rows;
                      });
  return Await(failure_ ? kPatienceAfterFailure : kLookupPatience);
}

std::unique_ptr<RowSet> TimedLookup::Await(Clock::duration patience) {
  if (query_.wait_for(patience) != std::future_status::ready) {
    failure_.emplace(ErrorKind::kBusy, "the database has not answered", "retry");
    return nullptr;
  }
  try {
    std::unique_ptr<RowSet> rows = query_.get();
    failure_.reset();
    return rows;
  } catch (const Error& error) {
    failure_ = error;
    rest_until_ = Clock::now() + kRestAfterFailure;
    return nullptr;
  }
}

}  // namespace freshet::gateway

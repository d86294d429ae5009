#include "pipeline/net.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>

#include "pipeline/key_versions.h"

namespace freshet {
namespace {

using Values = std::array<std::string, 3>;  // The key, and two columns.
using Model = std::map<std::string, Values>;

// Makes random changes to a model, and logs them with as little as a minimal row image has.
class MinimalLog {
 public:
  explicit MinimalLog(unsigned seed) : random_(seed) {}

  Model model;

  std::optional<Change> Step() {
    const std::string key = Pick(6);
    if (!model.contains(key)) {
      model[key] = {key, Pick(100), Pick(100)};
      return Change{.op = Op::kInsert, .after = Image(model[key], {true, true, true}, Cell())};
    }
    Cell* before = Image(model[key], {true, false, false}, Cell());
    if (random_() % 4 == 0) {
      model.erase(key);
      return Change{.op = Op::kDelete, .before = before};
    }
    Values row = model[key];
    const size_t column = random_() % 3;
    row.at(column) = Pick(column == 0 ? 6 : 100);
    if (column == 0 && model.contains(row[0])) return std::nullopt;
    model.erase(key);
    model[row[0]] = row;
    return Change{.op = Op::kUpdate,
                  .before = before,
                  .after = Image(row, {true, column == 1, column == 2}, Cell::Unchanged())};
  }

 private:
  std::string Pick(unsigned choices) { return std::to_string(random_() % choices); }

  Cell* Image(const Values& values, std::array<bool, 3> logged, Cell hole) {
    Cell* row = arena_.Make<Cell>(3);
    for (size_t i = 0; i < 3; ++i) row[i] = logged.at(i) ? Cell(arena_.Copy(values.at(i))) : hole;
    return row;
  }

  std::mt19937 random_;
  Arena arena_;
};

Model ApplyNet(const Model& start, const std::vector<NetRow>& rows) {
  Model result = start;
  for (const NetRow& row : rows) {
    if (row.before != nullptr) result.erase(std::string(row.before[0].text()));
  }
  for (const NetRow& row : rows) {
    if (row.after == nullptr) continue;
    Values& values = result[std::string(row.after[0].text())];
    for (size_t i = 0; i < 3; ++i) {
      values.at(i) = row.after[i].is_unchanged()
                         ? start.at(std::string(rows.at(row.origin).before[0].text())).at(i)
                         : std::string(row.after[i].text());
    }
  }
  return result;
}

TEST(Net, TakesTheOldRowsToTheNewWhateverMovesWhere) {
  const TableList tables{
      std::make_shared<TableSchema>(TableSchema{.columns = {{}, {}, {}}, .key = {0}})};
  Net net(tables);
  MinimalLog log(1);
  for (int batch = 0; batch < 2000; ++batch) {
    const Model start = log.model;
    for (int i = 0; i < batch % 20; ++i) {
      if (const auto change = log.Step()) net.Add(*change);
    }
    ASSERT_LE(net.rows().size(), 6);
    ASSERT_EQ(ApplyNet(start, net.rows()), log.model) << "batch " << batch;
    net.Clear();
  }
}

TEST(KeyVersions, ListsWhatMovedOrAdmitsThatItCannot) {
  KeyVersions versions;
  versions.Set(5, 1);
  versions.Set(6, 2);
  versions.Set(5, 3);
  EXPECT_EQ(versions.Since(1), (std::vector<uint64_t>{6, 2, 5, 3}));
  EXPECT_EQ(versions.Since(3), std::vector<uint64_t>());
  for (KeyVersions::Slot slot = 0; slot < 100'000; ++slot) versions.Set(slot, 4);
  versions.Set(7, 5);
  EXPECT_EQ(versions.Since(3), std::nullopt);
  EXPECT_EQ(versions.Since(4), (std::vector<uint64_t>{7, 5}));
}

}  // namespace
}  // namespace freshet

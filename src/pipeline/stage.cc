#include "pipeline/stage.h"

#include <algorithm>

#include "core/log.h"

namespace freshet {
namespace {

std::string DescribeGap(std::string_view table, std::string_view reason) {
  return fmt::format("table {}: {}", table, reason);
}

}  // namespace

std::string ItemName(const View& view, std::string_view key, std::string_view member) {
  return view.is_set() ? Pack({std::string(key), std::string(member)}) : std::string(key);
}

std::string ItemName(const View& view, Row row) {
  return ItemName(view, view.KeyFor(row), view.MemberFor(row));
}

void Stage::Put(const View& view, Row row) {
  key_.clear();
  view.AppendKey(row, key_);
  Touch(key_);
  if (view.is_set() && windows_.Watches(Window::kKeys)) {
    windows_.Note(Window::kKeys, ItemName(view, row), Window::Fate::kWritten);
  }
  Write().Put(view, key_, row, view.entry.on_demand ? PutMode::kIfPresent : PutMode::kAlways);
}

void Stage::Patch(const View& view, Row row) {
  const std::string key = view.KeyFor(row);
  Touch(key);
  Write().Patch(view, key, row);
}

void Stage::Remove(const View& view, Row row) {
  key_.clear();
  view.AppendKey(row, key_);
  view.is_set() ? RemoveMember(view, key_, view.MemberFor(row)) : Remove(key_);
}

void Stage::Remove(std::string_view key) {
  Touch(key);
  Write().Remove(key);
}

void Stage::RemoveMember(const View& set, std::string_view key, std::string_view member) {
  Touch(key);
  if (windows_.Watches(Window::kKeys)) {
    windows_.Note(Window::kKeys, ItemName(set, key, member), Window::Fate::kWritten);
  }
  Write().RemoveMember(set, key, member);
}

void Stage::Invalidate(const View& rule, std::string_view key) {
  Touch(key);
  Write().Invalidate(rule, key);
}

void Stage::Touch(std::string_view key) {
  exchange_.mutable_versions().Set(KeyVersions::SlotOf(key), next());
  windows_.Note(Window::kKeys, key, Window::Fate::kWritten);
  ++writes_;
}

void Stage::Fill(const View& view, std::string_view key, Row row) {
  Write().Put(view, key, row, PutMode::kAlways);
}

void Stage::Append(const View& feed, const Event& event) {
  const auto may_pass = [&](Row row) {
    return row != nullptr && std::ranges::all_of(feed.filters, [row](const Filter& filter) {
             return row[filter.column].is_hole() || filter.Accepts(row[filter.column]);
           });
  };
  if (event.op == EventOp::kTruncate || may_pass(event.after) || may_pass(event.before)) {
    Write().Append(feed, event);
  }
}

void Stage::NoteGap(const View& feed, const Gap& gap) {
  Write().NoteGap(feed, gap);
  std::string description = DescribeGap(feed.schema->name, gap.reason);
  if (logged_gaps_.insert(description).second || gap.snapshot_follows) {
    log::Warning("a gap in the events of {}; {}", description,
                 gap.snapshot_follows ? "a snapshot follows"
                                      : "`freshet backfill` sends the rows as they are now");
  }
  exchange_.CountGap(std::move(description));
}

void Stage::Commit(CommitPoint& point) {
  point.stamp = StampOf(next());
  sink_.Commit(point);
  for (const OwnGap& gap : sink_.TakeOwnGaps())
    exchange_.CountGap(DescribeGap(gap.table, gap.reason));
  durable_ = stamp_.sequence;
  exchange_.committed() = ++stamp_.sequence;
  writes_ = 0;
}

void Stage::Drain() {
  sink_.Drain();
  durable_ = stamp_.sequence;
}

}  // namespace freshet

#include "pipeline/stage.h"

namespace freshet {

void Stage::Put(const View& view, Row row) {
  key_.clear();
  view.AppendKey(row, key_);
  Touch(key_);
  Write().Put(view, key_, row, view.entry.on_demand ? PutMode::kIfPresent : PutMode::kAlways);
}

void Stage::Remove(std::string_view key) {
  Touch(key);
  Write().Remove(key);
}

void Stage::Invalidate(const View& rule, std::string_view key) {
  Touch(key);
  Write().Invalidate(rule, key);
}

void Stage::Touch(std::string_view key) {
  versions_.Set(KeyVersions::SlotOf(key), next());
  windows_.Note(Window::kKeys, key, Window::Fate::kWritten);
  ++writes_;
}

void Stage::Fill(const View& view, std::string_view key, Row row) {
  Write().Put(view, key, row, PutMode::kAlways);
}

void Stage::Commit(const std::string& position, const std::map<std::string, uint64_t>& partial) {
  sink_.Commit(StampOf(next()), position, partial);
  durable_ = stamp_.sequence;
  committed_ = ++stamp_.sequence;
  writes_ = 0;
}

void Stage::Drain() {
  sink_.Drain();
  durable_ = stamp_.sequence;
}

}  // namespace freshet

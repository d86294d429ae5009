#include "pipeline/verify_queue.h"

namespace freshet {

using VerifyEvent = VerifyRequest::Event;

VerifyQueue::~VerifyQueue() {
  for (const VerifyRequest& request : requests_) request.report(VerifyEvent::kAbandoned, {});
}

bool VerifyQueue::Judges(const View& view, Row row) const {
  if (!ledger_.Built(view) || ledger_.ready_from()[view.id] != ready_from_[view.id]) return false;
  const ColumnIds& key = view.schema->key;
  return HasValues(row, key) ? !stale_.Has(view.table, Pack(row, key)) : !stale_.Has(view.table);
}

bool VerifyQueue::Begin() {
  if (requests_.empty()) return false;
  if (!verifier_) {
    // A chunk that was read during a copy would be compared after it.
    if (!ledger_.Finished(ledger_.last_order())) return false;
    ready_from_ = ledger_.ready_from();
    const auto judge = [this](const View& view, Row row) { return Judges(view, row); };
    verifier_.emplace(context_, Verifier::Options{requests_.front().repair, judge, &documents_});
  }
  return verifier_->Begin();
}

bool VerifyQueue::Finish(const Position* position) {
  if (!verifier_) return false;
  // The sink cannot be compared while writes wait. They are committed before this is called again.
  if (context_.stage.writes() > 0 || !verifier_->Finish(position)) return false;
  const VerifyRequest& request = requests_.front();
  if (!verifier_->done()) {
    request.report(VerifyEvent::kProgress, verifier_->report());
    return true;
  }
  if (verifier_->report().drift() > 0) check_catalog_();
  for (const uint32_t table : verifier_->drifted_tables()) {
    // What bypassed the log has also bypassed the links.
    if (request.repair && context_.plan.uses[table].has_links()) ledger_.RebuildKeys(table);
  }
  exchange_.NoteVerify({verifier_->report(), NowUs(), request.repair});
  request.report(VerifyEvent::kDone, verifier_->report());
  verifier_.reset();
  requests_.pop_front();
  return true;
}

}  // namespace freshet

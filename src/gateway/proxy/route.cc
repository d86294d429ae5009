#include "gateway/proxy/route.h"

#include <utility>

namespace freshet::gateway {

Route::Route(const Surroundings& around, const Identity& identity)
    : around_(around), identity_(identity), single_(around, *this, identity) {}

ClusterRoute& Route::cluster() {
  if (!cluster_) cluster_ = std::make_unique<ClusterRoute>(around_, *this, identity_);
  return *cluster_;
}

void Route::SendToPrimaries(const std::function<std::string(std::string_view)>& make,
                            OnReply done) {
  if (around_.nodes.cluster()) {
    cluster().SendToPrimaries(make, std::move(done));
  } else {
    single_.Send(make(""), std::move(done));
  }
}

void Route::Open() { single_.Open(); }

void Route::Close() {
  single_.Close();
  if (cluster_) cluster_->Close();
}

void Route::GiveUp() {
  single_.GiveUp();
  if (cluster_) cluster_->ForEachLink([](Link& link) { link.GiveUp(); });
}

void Route::CheckSilence(std::optional<Clock::duration> patience) {
  single_.CheckSilence(patience);
  if (cluster_) cluster_->CheckSilence(patience);
}

void Route::SetReading(bool reading) {
  single_.SetReading(reading);
  if (cluster_) cluster_->ForEachLink([reading](Link& link) { link.SetReading(reading); });
}

}  // namespace freshet::gateway

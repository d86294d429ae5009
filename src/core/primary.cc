#include "core/primary.h"

#include <fmt/core.h>

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "core/log.h"
#include "core/text.h"

namespace freshet {

void Primary::Require() const {
  if (current_ && *current_ != index_) throw Former();
}

Error Primary::Former() const {
  return {ErrorKind::kUnavailable,
          fmt::format("the database at {} is no longer the primary", endpoint_.Address()),
          "promote one of the source's other hosts, if that has not been done"};
}

Primary HostList::At(size_t index) const {
  const Host host = endpoint_.Hosts().at(index);
  Primary primary;
  primary.endpoint_ = endpoint_;
  primary.endpoint_.host = host.name;
  primary.endpoint_.port = host.port;
  primary.endpoint_.other_hosts.clear();
  primary.index_ = index;
  if (!endpoint_.other_hosts.empty()) primary.current_ = current_;
  return primary;
}

Primary HostList::FindPrimary() {
  // The client libraries pass over a missing certificate, or fail without naming it.
  const Tls& tls = endpoint_.tls;
  for (const std::string& file : {tls.ca_file, tls.cert_file, tls.key_file}) {
    if (!file.empty()) ReadFile(file);
  }
  if (endpoint_.other_hosts.empty()) return At(0);

  std::vector<std::shared_future<bool>> answers(1 + endpoint_.other_hosts.size());
  const auto ask = [&](size_t index) {
    if (answers[index].valid()) return;
    answers[index] = std::async(std::launch::async, takes_writes_, At(index).endpoint());
  };
  const size_t last = *current_;
  if (last != kNone) {
    ask(last);
    try {
      if (answers[last].get()) return At(last);
    } catch (const Error&) {
      // It is reported with the others' answers.
    }
  }
  for (size_t index = 0; index < answers.size(); ++index) ask(index);

  size_t found = kNone;
  std::vector<std::string> writers;
  std::vector<std::string> others;
  std::optional<Error> refusal;
  for (size_t index = 0; index < answers.size(); ++index) {
    const std::string address = At(index).endpoint().Address();
    try {
      if (answers[index].get()) {
        found = index;
        writers.push_back(address);
      } else {
        others.push_back(address + " is read-only");
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kConfig) refusal = error;
      others.push_back(error.cause());
    }
  }
  if (writers.size() > 1) {
    throw Error(ErrorKind::kUnavailable,
                "several of the source's hosts take writes: " + Join(writers, ", "),
                "stop the one that is not the primary, or make it a read-only replica");
  }
  if (writers.empty()) {
    throw Error(refusal ? ErrorKind::kConfig : ErrorKind::kUnavailable,
                "none of the source's hosts takes writes: " + Join(others, "; "),
                refusal ? refusal->cure() : "start the primary, or promote a replica");
  }
  if (const size_t before = current_->exchange(found); before != found && before != kNone) {
    log::Info("the primary is now {}", writers.front());
  }
  return At(found);
}

}  // namespace freshet

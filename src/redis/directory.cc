#include "redis/directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/text.h"
#include "redis/bus.h"

namespace freshet::redis {
namespace {

constexpr std::chrono::milliseconds kLeastLookInterval{20};
constexpr std::chrono::milliseconds kLookInterval{250};
// Short, since another server can be asked.
constexpr std::chrono::milliseconds kLookPatience{1000};

size_t Enlist(std::vector<Host>& hosts, const Host& host) {
  const auto index = static_cast<size_t>(std::ranges::find(hosts, host) - hosts.begin());
  if (index == hosts.size()) hosts.push_back(host);
  return index;
}

}  // namespace

bool Layout::IsPrimary(const Host& host) const { return std::ranges::count(primaries, host) > 0; }

Layout ParseClusterSlots(resp::Cursor reply, const Host& from) {
  // A slot without an owner is left to the first primary, which says so itself.
  Layout layout{.owners = std::vector<uint16_t>(kSlots)};
  for (reply.Next(); !reply.done();) {
    resp::Cursor range(reply.NextElement());
    range.Next();
    const int64_t first = range.Next().number;
    const int64_t last = range.Next().number;
    if (first < 0 || first > last || std::cmp_greater_equal(last, kSlots)) return {};
    for (bool primary = true; !range.done(); primary = false) {
      resp::Cursor node(range.NextElement());
      node.Next();
      const std::string_view name = node.Next().text;
      const Host host{name.empty() ? from.name : std::string(name),
                      static_cast<uint16_t>(node.Next().number)};
      const size_t index = Enlist(primary ? layout.primaries : layout.replicas, host);
      if (primary) std::fill_n(layout.owners.begin() + first, last - first + 1, index);
    }
  }
  return layout;
}

std::shared_ptr<Directory> Directory::Of(const Endpoint& endpoint) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<Directory>> all;
  std::string name = EncodeWords({endpoint.scheme, endpoint.Address(), endpoint.user,
                                  endpoint.password, endpoint.password_file, endpoint.tls.ca_file,
                                  endpoint.tls.enabled ? "tls" : ""});
  for (const auto& [option, value] : endpoint.options) name += EncodeWords({option, value});
  const std::scoped_lock lock(mutex);
  std::weak_ptr<Directory>& known = all[std::move(name)];
  std::shared_ptr<Directory> directory = known.lock();
  if (!directory) known = directory = std::make_shared<Directory>(endpoint);
  return directory;
}

Directory::Directory(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      informant_(endpoint_.Hosts().front()),
      thread_([this] { Follow(); }) {}

Directory::~Directory() {
  stop_.Raise();
  doubted_.Raise();
  thread_.join();
}

LayoutPtr Directory::layout() const {
  const std::scoped_lock lock(mutex_);
  return layout_;
}

void Directory::Follow() {
  while (!stop_.Wait(kLeastLookInterval)) {
    doubted_.Wait(kLookInterval);
    doubted_.Lower();
    if (stop_.Wait({})) return;
    try {
      if (!Refresh(kLookPatience)->cluster() && !UsesSentinel(endpoint_)) return;
    } catch (const Error&) {
      // The pipeline reports outages.
    }
  }
}

LayoutPtr Directory::Refresh(std::chrono::milliseconds patience) {
  const std::scoped_lock asking(asking_);
  LayoutPtr known = layout();
  if (known && !known->cluster() && !UsesSentinel(endpoint_)) return known;
  if (known || !endpoint_.other_hosts.empty()) patience = kLookPatience;
  Layout found = UsesSentinel(endpoint_) ? AskSentinels() : AskServers(patience);
  if (known && *known == found) return known;
  const std::scoped_lock lock(mutex_);
  layout_ = std::make_shared<const Layout>(std::move(found));
  ++version_;
  return layout_;
}

// Stays with one informant while it is well, since two may disagree for a moment.
Layout Directory::AskServers(std::chrono::milliseconds patience) {
  const LayoutPtr known = layout();
  std::vector<Host> hosts{informant_};
  for (const Host& host : known ? known->primaries : std::vector<Host>()) Enlist(hosts, host);
  for (const Host& host : known ? known->replicas : std::vector<Host>()) Enlist(hosts, host);
  for (const Host& host : endpoint_.Hosts()) Enlist(hosts, host);
  std::optional<Error> failure;
  for (const Host& host : hosts) {
    try {
      Layout found = AskServer(
          connections_.try_emplace(host.Address(), endpoint_, host, patience).first->second, host);
      informant_ = host;
      if (!found.cluster() || patience != kLookPatience) connections_.clear();
      return found;
    } catch (const Error& error) {
      connections_.clear();
      if (!failure) failure = error;
    }
  }
  throw Error(*failure);
}

Layout Directory::AskServer(Connection& server, const Host& host) const {
  if (!layout()) {
    server.Send({"HELLO"});
    const std::string_view greeting = server.Receive();
    if (greeting.starts_with("-NOAUTH")) throw server.Explain("NOAUTH Authentication required.");
    const std::string_view mode = resp::FieldIn(resp::Cursor(greeting), "mode");
    if (mode == "sentinel") {
      throw Error(ErrorKind::kConfig, fmt::format("{} is a Sentinel", host.Address()),
                  "write redis+sentinel://host:26379,host:26379/<master name>");
    }
    if (mode != "cluster" && !endpoint_.other_hosts.empty()) {
      throw Error(
          ErrorKind::kConfig,
          fmt::format("`redis` has several hosts, but {} is not part of a Cluster", host.Address()),
          "name the primary alone, or use redis+sentinel://");
    }
    if (mode != "cluster") return {.primaries = {host}};
  }
  // A node that is cut off from the others soon says `fail`.
  const bool well =
      InfoField(server.Call({"CLUSTER", "INFO"}).Next().text, "cluster_state") == "ok";
  Layout found = well ? ParseClusterSlots(server.Call({"CLUSTER", "SLOTS"}), host) : Layout();
  if (found.primaries.empty()) throw server.Explain("CLUSTERDOWN The cluster is down");
  return found;
}

// Each is asked, and the highest epoch wins: one that is cut off still names the old primary.
Layout Directory::AskSentinels() {
  const std::string& name = endpoint_.options.at("master");
  std::optional<Error> failure;
  std::optional<std::pair<uint64_t, Host>> best;
  for (const Host& host : endpoint_.Hosts()) {
    try {
      Connection& sentinel = Sentinel(host);
      sentinel.Send({"SENTINEL", "MASTER", name});
      const std::string_view master = sentinel.Receive();
      if (master[0] == '-') {
        throw Error(ErrorKind::kConfig,
                    fmt::format("Sentinel at {}, asked for `{}`, answered: {}", host.Address(),
                                name, resp::Cursor(master).Next().text),
                    "end the URL with a name that SENTINEL MASTERS lists, and allow the user "
                    "+sentinel|master +sentinel|get-master-addr-by-name");
      }
      const uint64_t epoch =
          ParseNumber<uint64_t>(resp::FieldIn(resp::Cursor(master), "config-epoch")).value_or(0);
      resp::Cursor address = sentinel.Call({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name});
      address.Next();
      Host primary{.name = std::string(address.Next().text)};
      primary.port = ParseNumber<uint16_t>(address.Next().text).value_or(0);
      if (!best || epoch > best->first) best.emplace(epoch, std::move(primary));
    } catch (const Error& error) {
      connections_.erase(host.Address());
      if (!failure || error.kind() == ErrorKind::kConfig) failure = error;
    }
  }
  const LayoutPtr known = layout();
  // Redis serves on without its Sentinels.
  if (known && failure && (!best || best->first < sentinel_epoch_)) return *known;
  if (!best && failure->kind() == ErrorKind::kUnavailable) {
    throw Error(ErrorKind::kUnavailable, "no Sentinel answers: " + failure->cause(),
                failure->cure());
  }
  if (!best) throw Error(*failure);
  sentinel_epoch_ = best->first;
  return {.primaries = {best->second}};
}

Connection& Directory::Sentinel(const Host& host) {
  const auto [entry, is_new] =
      connections_.try_emplace(host.Address(), Endpoint{.tls = endpoint_.tls}, host, kLookPatience);
  Connection& sentinel = entry->second;
  if (!is_new) return sentinel;
  const auto option = [this](const std::string& name) {
    const auto found = endpoint_.options.find(name);
    return found == endpoint_.options.end() ? std::string() : found->second;
  };
  Endpoint login{.user = option("sentinel_user"),
                 .password = option("sentinel_password"),
                 .password_file = option("sentinel_password_file")};
  if (login.user.empty() && login.password.empty() && login.password_file.empty()) {
    sentinel.Send({"PING"});
    if (!sentinel.Receive().starts_with("-NOAUTH")) return sentinel;
    login = {.user = endpoint_.user, .password = endpoint_.ReadPassword()};
  }
  try {
    sentinel.LogIn(login);
    sentinel.Call({"HELLO"});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig) throw;
    throw Error(ErrorKind::kConfig, error.cause(),
                "give the Sentinels' login as `sentinel_password` and `sentinel_user` in `redis`");
  }
  return sentinel;
}

}  // namespace freshet::redis

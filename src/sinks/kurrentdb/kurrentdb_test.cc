#include "config/kurrentdb.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "core/text.h"
#include "sinks/kurrentdb/appender.h"
#include "sinks/kurrentdb/checkpoint_stream.h"
#include "sinks/kurrentdb/kurrentdb_sink.h"
#include "sinks/kurrentdb/names.h"
#include "sinks/kurrentdb/wire.h"

namespace freshet::kurrentdb {
namespace {

struct KeptEvent : StoredEvent {
  std::string type;
};

using Streams = std::map<std::string, std::vector<KeptEvent>, std::less<>>;

// The server's rules for revisions. `step` runs before each request and after each append.
class MemoryStore final : public Store {
 public:
  explicit MemoryStore(
      Streams& streams, std::function<void()> step = [] {})
      : streams_(streams), step_(std::move(step)) {}

  std::vector<std::vector<StoredEvent>> Read(std::span<const ReadRequest> requests) override {
    std::vector<std::vector<StoredEvent>> pages;
    for (const ReadRequest& request : requests) {
      step_();
      const std::vector<KeptEvent>& events = streams_[std::string(request.stream)];
      std::vector<StoredEvent>& page = pages.emplace_back();
      for (size_t end = request.from ? *request.from + 1 : events.size();
           end > 0 && page.size() < request.count; --end) {
        page.push_back(events[end - 1]);
      }
    }
    return pages;
  }

  std::vector<AppendResult> Append(std::span<const AppendRequest> requests) override {
    std::vector<AppendResult> results(requests.size());
    for (size_t i = requests.size(); i-- > 0;) {
      step_();
      results[i] = Apply(requests[i]);
      step_();
    }
    return results;
  }

  void Delete(std::string_view stream) override { streams_.erase(std::string(stream)); }

 private:
  AppendResult Apply(const AppendRequest& request) {
    std::vector<KeptEvent>& events = streams_[std::string(request.stream)];
    const size_t first = request.expected ? *request.expected + 1 : 0;
    const size_t end = first + request.events.size();
    if (first == events.size()) {
      for (const NewEvent& event : request.events) {
        events.push_back(
            {{event.id, events.size(), std::string(event.metadata), std::string(event.data)},
             std::string(event.type)});
      }
    }
    if (end <= events.size() &&
        std::ranges::equal(std::span(events).subspan(first, end - first), request.events, {},
                           &KeptEvent::id, &NewEvent::id)) {
      return {.revision = end - 1};
    }
    return {AppendResult::Outcome::kWrongRevision,
            events.empty() ? Revision() : Revision(events.size() - 1)};
  }

  Streams& streams_;
  std::function<void()> step_;
};

Config KurrentConfig(const std::string& url, const std::string& more = "") {
  return ParseConfig(fmt::format("source: mysql://a@127.0.0.1/db\n"
                                 "kurrentdb: {{url: '{}', tables: [t]{}}}",
                                 url, more),
                     "test.yaml")
      .For(SinkKind::kKurrentDb);
}

// A table of a few rows, a log of updates to them, and pipelines that copy both to a store. At any
// step a pipeline may be killed, or held up while a successor runs.
class Simulation {
 public:
  static constexpr size_t kRows = 5;  // The last is never updated.

  explicit Simulation(uint32_t seed) : random_(seed) {
    // Values repeat, so that events cannot be told apart by what they hold.
    for (size_t i = Below(60); i > 0; --i) log_.push_back({Below(kRows - 1), Below(2)});
    while (!RunPipeline()) {
    }
  }

  void Check() {
    for (size_t row = 0; row < kRows; ++row) {
      std::vector<std::string> wanted;
      for (size_t at = 0; at < log_.size(); ++at) {
        if (log_[at].row == row) wanted.push_back(Summary("Update", row, log_[at].value, at));
      }
      const std::vector<KeptEvent>& events = streams_[fmt::format("t-{}", row)];
      RC_ASSERT(!events.empty());
      if (events.front().type == "Snapshot")
        wanted.insert(wanted.begin(), Summary("Snapshot", row, 0));
      std::vector<std::string> found(events.size());
      std::ranges::transform(events, found.begin(), [](const KeptEvent& event) {
        const size_t after = event.data.find(R"("after":)");
        return event.type + event.data.substr(after, event.data.find('}', after) - after) +
               event.metadata.substr(0, event.metadata.find(R"("freshet")"));
      });
      RC_ASSERT(found == wanted);
    }
  }

 private:
  struct Update {
    size_t row;
    size_t value;
  };

  static std::string TransactionAt(size_t at) { return std::to_string(at / 4); }

  static std::string Summary(std::string_view type, size_t row, size_t value,
                             std::optional<size_t> at = {}) {
    return fmt::format(R"({}"after":{{"id":{},"v":{}{{{})", type, row, value,
                       at ? fmt::format(R"("$correlationId":"{}",)", TransactionAt(*at)) : "");
  }

  size_t Below(size_t bound) { return random_() % bound; }

  void Step() {
    if (faults_ == 0 || Below(25) != 0) return;
    --faults_;
    if (Below(2) == 0) throw Error(ErrorKind::kUnavailable, "killed", "");
    RunPipeline();
  }

  void Emit(Sink& sink, size_t row, size_t value, const Origin* origin) {
    const std::string id = std::to_string(row);
    const std::string text = std::to_string(value);
    const std::array cells{Cell(id), Cell(text)};
    sink.Append(plan_.feeds.at(0), {.op = origin == nullptr ? EventOp::kSnapshot : EventOp::kUpdate,
                                    .before = origin == nullptr ? nullptr : cells.data(),
                                    .after = cells.data(),
                                    .origin = origin});
  }

  size_t ValueAt(size_t row, size_t at) const {
    while (at > 0 && log_[at - 1].row != row) --at;
    return at == 0 ? 0 : log_[at - 1].value;
  }

  bool RunPipeline() try {
    const auto sink =
        MakeSink(config_, std::make_unique<MemoryStore>(streams_, [this] { Step(); }));
    // The position is ten times the changes read, and the rows copied.
    const size_t stored = std::stoul(sink->Load().value_or(Checkpoint{.position = "0"}).position);
    size_t at = stored / 10;
    size_t copied = stored % 10;
    Stamp stamp{.epoch = random_()};
    while (true) {
      ++stamp.sequence;
      sink->Commit({.stamp = stamp, .position = std::to_string((at * 10) + copied)});
      if (at == log_.size() && copied == kRows) return true;
      for (const size_t end = std::min(log_.size(), at + Below(30)); at < end; ++at) {
        const std::string id = TransactionAt(at);
        const Origin origin{.id = id};
        Emit(*sink, log_[at].row, log_[at].value, &origin);
      }
      // A read is passed on only after a barrier, which is beyond all that anyone has seen.
      furthest_ = std::max(furthest_, at);
      for (size_t i = Below(3); i > 0 && at == furthest_ && copied < kRows; --i, ++copied) {
        Emit(*sink, copied, ValueAt(copied, at), nullptr);
      }
    }
  } catch (const Error&) {
    return false;
  }

  const Config config_ = KurrentConfig("kurrentdb://127.0.0.1", ", schemas: false");
  const Plan plan_ = MakePlan(
      config_, {{.name = "t",
                 .schema_name = "db",
                 .bare_name = "t",
                 .columns = {{"id", ValueKind::kInteger, "int"}, {"v", ValueKind::kInteger, "int"}},
                 .key = {0}}});
  std::mt19937 random_;
  std::vector<Update> log_;
  Streams streams_;
  size_t furthest_ = 0;
  int faults_ = 12;
};

TEST(KurrentSink, KillsAndRivalsAddNothingAndLoseNothing) {
  EXPECT_TRUE(rc::check([] {
    const uint32_t seed = *rc::gen::resize(100, rc::gen::noShrink(rc::gen::arbitrary<uint32_t>()));
    Simulation(seed).Check();
  }));
}

TEST(KurrentAppender, FindsItsEventsBehindAStrangersWithNoMemoryOfRevisions) {
  constexpr size_t kEvents = 600;
  std::vector<std::string> metadata(kEvents);
  std::vector<Record> records;
  const std::string data(2000, ' ');
  for (uint64_t i = 0; i < kEvents; ++i) {
    const Mark mark{.generation = 7, .number = i + 1};
    mark.AppendMember(metadata[i]);
    records.push_back({.stream = i % 3 == 0 ? "t-1" : "t-2",
                       .event = {{i, 1}, "Update", data, metadata[i]},
                       .mark = mark});
  }
  Streams streams;
  MemoryStore store(streams);
  Appender(store, [] {}, 1).Write(std::span(records).first(540));
  store.AppendOne("t-2", 359, {{0, 2}, "Note", "{}"});

  Appender replay(store, [] {}, 1);
  for (size_t i = 0; i < kEvents; i += 100) replay.Write(std::span(records).subspan(i, 100));
  EXPECT_EQ(streams["t-1"].size(), 200);
  EXPECT_EQ(streams["t-2"].size(), 401);
  EXPECT_TRUE(std::ranges::is_sorted(streams["t-1"], {}, &KeptEvent::id));
}

TEST(KurrentNames, NoTwoRowsShareAStreamAndTheCategoryIsTheTable) {
  EXPECT_TRUE(rc::check([] {
    const auto text = rc::gen::scale(
        0.04, rc::gen::container<std::string>(rc::gen::elementOf(std::string("a-:%$2D\n"))));
    const auto table = *rc::gen::nonEmpty(text);
    const Key key = *rc::gen::container<Key>(2, text);
    const std::array row{Cell(key[0]), Cell(key[1])};
    std::string name = StreamPrefix(table);
    AppendStreamKey({.columns = {{"a"}, {"b"}}, .key = {0, 1}}, row.data(), name);
    const size_t dash = name.find('-');
    const size_t colon = name.find(':');
    RC_ASSERT(!name.starts_with('$'));
    RC_ASSERT(PercentDecoded(name.substr(0, dash)) == table);
    RC_ASSERT(PercentDecoded(name.substr(dash + 1, colon - dash - 1)) == key[0]);
    RC_ASSERT(PercentDecoded(name.substr(colon + 1)) == key[1]);
  }));
}

TEST(KurrentCheckpoint, ReadsItsOwnFormatAndNoOther) {
  const Saved saved{{.stamp = {1, 2, 3}, .position = "a \"b\"\n"},
                    {.generation = 9, .tables = {{"an odd\ntable", {4, UINT64_MAX}}}}};
  std::string text = saved.Serialize();
  EXPECT_EQ(Saved::Parse(text), saved);
  text[text.find('1')] = '2';
  EXPECT_THROW(Saved::Parse(text), Error);
  EXPECT_THROW(Saved::Parse("{}"), Error);
}

TEST(KurrentWire, AReplyThatIsCutShortIsCorrupt) {
  EXPECT_THROW(wire::DecodeAppend("\x0a\x7f"), Error);
  EXPECT_THROW(wire::DecodeRead("\x0a\x02\x0a\x05", false), Error);
  EXPECT_EQ(wire::DecodeAppend("").failure, "no reason given");
}

TEST(KurrentUrl, HasTlsUnlessItIsTurnedOff) {
  const Endpoint cloud =
      KurrentConfig("esdb+discover://u:p@a,b:1?TlsCaFile=ca.pem&nodePreference=leader")
          .kurrentdb->endpoint;
  EXPECT_TRUE(cloud.tls.enabled);
  EXPECT_EQ(cloud.tls.ca_file, "ca.pem");
  EXPECT_EQ(cloud.Hosts(), (std::vector<Host>{{"a", 2113}, {"b", 1}}));
  EXPECT_FALSE(KurrentConfig("kurrentdb://a?tls=false").kurrentdb->endpoint.tls.enabled);
  for (const char* url : {"http://a", "a:2113", "esdb://a?tls=no", "esdb://a?tlsVerifyCert=false",
                          "esdb://a?tsl=false", "esdb://a?userCertFile=c", "esdb://a/db",
                          "esdb://a?tls=false&tlsCaFile=c", "esdb://a?nodePreference=follower"}) {
    EXPECT_THROW(KurrentConfig(url), Error) << url;
  }
  EXPECT_THROW(KurrentConfig("esdb://a?tlsCaFile=c", ", tls: on"), Error);
  EXPECT_THROW(KurrentConfig("esdb://a", ", password: p"), Error);
}

}  // namespace
}  // namespace freshet::kurrentdb

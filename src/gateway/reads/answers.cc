#include "gateway/reads/answers.h"

#include <algorithm>
#include <array>
#include <random>

#include "core/text.h"
#include "redis/resp.h"

namespace freshet::gateway {
namespace {

using Kind = Value::Kind;

const Value& ValueOf(const Target& target) {
  return *(target.value ? target.value : Value::Absent());
}
const Value& Subject(const Question& question) { return ValueOf(question.targets[0]); }

void AppendCount(std::string& out, char type, size_t count) {
  resp::AppendHead(out, type, static_cast<int64_t>(count));
}

void AppendBulkOrNull(const Question& question, std::string_view bulk, std::string& out) {
  const std::string_view null = question.protocol == 3 ? "_\r\n" : "$-1\r\n";
  out.append(bulk.empty() ? null : bulk);
}

void HGet(const Question& question, std::string& out) {
  AppendBulkOrNull(question, Subject(question).FindBulk(question.command.args[2]), out);
}

void HMGet(const Question& question, std::string& out) {
  const auto names = std::span(question.command.args).subspan(2);
  AppendCount(out, '*', names.size());
  for (const std::string_view name : names) {
    AppendBulkOrNull(question, Subject(question).FindBulk(name), out);
  }
}

void HGetAll(const Question& question, std::string& out) {
  const size_t fields = Subject(question).field_count();
  AppendCount(out, question.protocol == 3 ? '%' : '*',
              question.protocol == 3 ? fields : 2 * fields);
  out.append(Subject(question).wire());
}

template <std::string_view Value::Field::* Part>
void HList(const Question& question, std::string& out) {
  const Value& hash = Subject(question);
  AppendCount(out, '*', hash.field_count());
  for (size_t i = 0; i < hash.field_count(); ++i) resp::AppendBulk(out, hash.field(i).*Part);
}

constexpr auto kHKeys = HList<&Value::Field::name>;
constexpr auto kHVals = HList<&Value::Field::text>;

void HLen(const Question& question, std::string& out) {
  AppendCount(out, ':', Subject(question).field_count());
}

void HExists(const Question& question, std::string& out) {
  AppendCount(out, ':', Subject(question).FindBulk(question.command.args[2]).empty() ? 0 : 1);
}

void HStrLen(const Question& question, std::string& out) {
  const std::string_view bulk = Subject(question).FindBulk(question.command.args[2]);
  AppendCount(out, ':', resp::Cursor(bulk).Next().text.size());
}

// Redis's integers have one spelling.
bool IsInteger(std::string_view text) {
  const auto number = ParseNumber<int64_t>(text);
  return number && std::to_string(*number) == text;
}

// COUNT is a hint, and Redis too returns a small hash whole.
bool IsWholeScan(const Command& command) {
  const auto& args = command.args;
  return args[2] == "0" && (args.size() == 3 || (args.size() == 5 && IsWord(args[3], "count") &&
                                                 IsInteger(args[4]) && args[4][0] > '0'));
}

void HScan(const Question& question, std::string& out) {
  out.append("*2\r\n$1\r\n0\r\n");
  HGetAll({question.command, question.targets, 2}, out);
}

bool HasKeyOnly(const Command& command) { return command.args.size() == 2; }

void HRandField(const Question& question, std::string& out) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Value& hash = Subject(question);
  if (hash.exists()) {
    resp::AppendBulk(out, hash.field(random() % hash.field_count()).name);
  } else {
    AppendBulkOrNull(question, {}, out);
  }
}

void Get(const Question& question, std::string& out) {
  AppendBulkOrNull(question, Subject(question).wire(), out);
}

void MGet(const Question& question, std::string& out) {
  AppendCount(out, '*', question.targets.size());
  for (const Target& target : question.targets) {
    const Value& value = ValueOf(target);
    AppendBulkOrNull(question, value.kind() == Kind::kString ? value.wire() : "", out);
  }
}

void StrLen(const Question& question, std::string& out) {
  AppendCount(out, ':', Subject(question).text().size());
}

bool HasRange(const Command& command) {
  return IsInteger(command.args[2]) && IsInteger(command.args[3]);
}

void GetRange(const Question& question, std::string& out) {
  const std::string_view text = Subject(question).text();
  const auto size = static_cast<int64_t>(text.size());
  int64_t first = ParseNumber<int64_t>(question.command.args[2]).value_or(0);
  int64_t last = ParseNumber<int64_t>(question.command.args[3]).value_or(0);
  const bool backwards = first < 0 && last < 0 && first > last;
  if (first < 0) first = std::max<int64_t>(0, size + first);
  if (last < 0) last = std::max<int64_t>(0, size + last);
  last = std::min(last, size - 1);
  resp::AppendBulk(out, backwards || first > last ? "" : text.substr(first, last - first + 1));
}

void Exists(const Question& question, std::string& out) {
  const auto exists = [](const Target& target) { return ValueOf(target).exists(); };
  resp::AppendHead(out, ':', std::ranges::count_if(question.targets, exists));
}

void Type(const Question& question, std::string& out) {
  const Kind kind = Subject(question).kind();
  if (kind == Kind::kAbsent) {
    out.append("+none\r\n");
  } else {
    out.append(kind == Kind::kHash ? "+hash\r\n" : "+string\r\n");
  }
}

// A row that has just been loaded has its entry's whole ttl before it.
template <int64_t MillisecondsPerUnit>
void Ttl(const Question& question, std::string& out) {
  const Target& target = question.targets[0];
  int64_t ttl = -2;
  if (ValueOf(target).exists()) {
    const auto whole = target.view != nullptr ? target.view->entry.ttl : target.query->refresh;
    ttl = whole.count() == 0 ? -1 : whole.count() / MillisecondsPerUnit;
  }
  resp::AppendHead(out, ':', ttl);
}

constexpr auto kAnswers = std::to_array<Answer>({
    {.name = "hget", .kind = Kind::kHash, .append = HGet},
    {.name = "hgetall", .kind = Kind::kHash, .append = HGetAll, .proves_absence = true},
    {.name = "get", .kind = Kind::kString, .append = Get, .proves_absence = true},
    {.name = "hmget", .kind = Kind::kHash, .append = HMGet},
    {.name = "mget", .append = MGet},
    {.name = "exists", .append = Exists, .proves_absence = true},
    {.name = "hkeys", .kind = Kind::kHash, .append = kHKeys, .proves_absence = true},
    {.name = "hvals", .kind = Kind::kHash, .append = kHVals, .proves_absence = true},
    {.name = "hlen", .kind = Kind::kHash, .append = HLen, .proves_absence = true},
    {.name = "hexists", .kind = Kind::kHash, .append = HExists},
    {.name = "hstrlen", .kind = Kind::kHash, .append = HStrLen},
    {.name = "hscan", .kind = Kind::kHash, .append = HScan, .accepts = IsWholeScan},
    {.name = "hrandfield", .kind = Kind::kHash, .append = HRandField, .accepts = HasKeyOnly},
    {.name = "strlen", .kind = Kind::kString, .append = StrLen, .proves_absence = true},
    {.name = "getrange", .kind = Kind::kString, .append = GetRange, .accepts = HasRange},
    {.name = "substr", .kind = Kind::kString, .append = GetRange, .accepts = HasRange},
    {.name = "type", .append = Type, .proves_absence = true},
    {.name = "ttl", .append = Ttl<1000>, .proves_absence = true, .about_expiry = true},
    {.name = "pttl", .append = Ttl<1>, .proves_absence = true, .about_expiry = true},
});

}  // namespace

void Answer::Append(const Question& question, std::string& out) const {
  const Value& value = Subject(question);
  if (kind != Kind::kAbsent && value.exists() && value.kind() != kind) {
    out.append("-WRONGTYPE Operation against a key holding the wrong kind of value\r\n");
  } else {
    append(question, out);
  }
}

const Answer* FindAnswer(const Command& command) {
  for (const Answer& answer : kAnswers) {
    if (!command.is(answer.name)) continue;
    return answer.accepts == nullptr || answer.accepts(command) ? &answer : nullptr;
  }
  return nullptr;
}

}  // namespace freshet::gateway

#include "gateway/writes/write_commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/decimal.h"
#include "core/text.h"
#include "core/writer.h"
#include "views/json.h"

namespace freshet::gateway {
namespace {

constexpr auto kWriteCommands = std::to_array<WriteCommand>({
    {"hset", Shape::kHash, Verb::kSet, ReplyForm::kNewFields},
    {"hmset", Shape::kHash, Verb::kSet, ReplyForm::kOk},
    {"hsetnx", Shape::kHash, Verb::kSetIfNull, ReplyForm::kApplied},
    {"hdel", Shape::kHash, Verb::kClear, ReplyForm::kClearedFields},
    {"hincrby", Shape::kHash, Verb::kAdd, ReplyForm::kInteger},
    {"hincrbyfloat", Shape::kHash, Verb::kAddDecimal, ReplyForm::kDecimal},
    {"set", Shape::kJson, Verb::kSet, ReplyForm::kOkIfApplied},
    {"setnx", Shape::kJson, Verb::kInsert, ReplyForm::kApplied},
    {"getset", Shape::kJson, Verb::kSet, ReplyForm::kOldValue},
    {"mset", Shape::kJson, Verb::kSet, ReplyForm::kOk},
    {"del", std::nullopt, Verb::kDelete, ReplyForm::kApplied},
    {"unlink", std::nullopt, Verb::kDelete, ReplyForm::kApplied},
});

Error Mistake(const std::string& cause, std::string cure = "") {
  return {ErrorKind::kRejected, cause, std::move(cure)};
}

// Readers of a write-behind key get this text before the database has seen it.
Cell Canonical(const Column& column, Cell cell, Arena& arena) {
  const std::string_view text = cell.text();
  if (!cell.has_value()) return cell;
  if (column.kind == ValueKind::kInteger) {
    const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
    const bool plain = !digits.empty() && digits[0] != '0' &&
                       std::ranges::all_of(digits, [](char c) { return c >= '0' && c <= '9'; });
    if (plain || text == "0") return cell;
    const std::optional<Decimal> number = Decimal::Parse(text);
    if (!number || number->decimals() > 0) throw Misfit(column);
    return Cell(arena.Copy(number->Text()));
  }
  if (column.kind != ValueKind::kBool) return cell;
  const auto is = [text](std::string_view word) { return IsWord(text, word); };
  if (is("t") || is("true") || is("1")) return Cell("t");
  if (is("f") || is("false") || is("0")) return Cell("f");
  throw Misfit(column);
}

// Makes the write of one key.
class WriteBuilder {
 public:
  WriteBuilder(const WriteCommand& kind, std::string_view key, TurnMemory& memory)
      : arena_(memory.arena) {
    thread_local Key values;
    values.clear();
    view_ = memory.scopes->plan->Find(key, &values);
    table_ = view_->schema.get();
    row_ = arena_.Make<Cell>(table_->columns.size());
    named_ = arena_.Make<uint32_t>(view_->columns.size());
    write_.scope = &memory.scopes->of_view[view_->id];
    write_.verb = kind.verb;
    write_.row_id = arena_.Copy(Pack(values));
    Unpack(write_.row_id, view_->key_columns, row_);
    write_.row = row_;
    write_.view = view_;
    write_.key = key;
    write_.form = kind.form;
  }

  Shape shape() const { return view_->entry.shape; }

  void Fields(std::span<const std::string_view> words) {
    const size_t step = write_.verb == Verb::kClear ? 1 : 2;
    for (size_t i = 0; i + step <= words.size(); i += step) {
      Assign(Resolve(words[i]), step == 1 ? Cell::Null() : Cell(words[i + 1]));
    }
  }

  void Object(std::string_view text) {
    Cell* const given = arena_.Make<Cell>(table_->columns.size());
    try {
      json::ParseObject(text, *table_, view_->columns, arena_, given);
    } catch (const Error& error) {
      if (!error.cause().starts_with("unknown column")) throw;
      throw Error(ErrorKind::kSchemaChanged, error.cause(), error.cure());
    }
    for (const uint32_t id : view_->columns) {
      if (!given[id].is_hole()) Assign(id, given[id]);
    }
  }

  void SetOptions(std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      const auto is = [word](std::string_view option) { return IsWord(word, option); };
      if (is("nx") && write_.verb != Verb::kUpdate) {
        write_.verb = Verb::kInsert;
      } else if (is("xx") && write_.verb != Verb::kInsert) {
        write_.verb = Verb::kUpdate;
      } else if (is("get")) {
        write_.form = ReplyForm::kOldValue;
      } else if (is("ex") || is("px") || is("exat") || is("pxat")) {
        throw Mistake(
            "a row does not expire",
            "leave the expiry out; `ttl` on the entry, or EXPIRE, limits the cached copy");
      } else if (!is("keepttl")) {
        throw Mistake("syntax error");
      }
    }
  }

  ClientWrite Finish() {
    write_.columns = {named_, count_};
    const auto nullable = [this](uint32_t id) { return table_->columns[id].nullable; };
    write_.reads_row = write_.form == ReplyForm::kOldValue;
    write_.reads_columns =
        (write_.form == ReplyForm::kNewFields || write_.form == ReplyForm::kClearedFields) &&
        std::ranges::any_of(write_.columns, nullable);
    return write_;
  }

 private:
  uint32_t Resolve(std::string_view field) const {
    for (const uint32_t id : view_->columns) {
      if (table_->columns[id].name == field) return id;
    }
    std::vector<std::string> names;
    for (const uint32_t id : view_->columns) names.push_back(table_->columns[id].name);
    field = field.substr(0, 64);
    throw Error(
        ErrorKind::kSchemaChanged,
        fmt::format("unknown column `{}` for this key of {}", Printable(field), table_->name),
        fmt::format("did you mean `{}`?", Nearest(field, names)));
  }

  void Assign(uint32_t id, Cell cell) {
    const Column& column = table_->columns[id];
    const bool is_key = std::ranges::count(view_->key_columns, id) > 0;
    if (is_key && (cell != row_[id] || Adds(write_.verb))) {
      throw Mistake(
          fmt::format("`{}` is part of the key, which gives it another value", column.name),
          "leave it out; only SQL can move a row to another key");
    }
    if (column.generated) {
      throw Mistake(fmt::format("`{}` is a generated column", column.name), "leave it out");
    }
    if (cell.is_null() && !column.nullable) {
      throw Mistake(fmt::format("`{}` is NOT NULL", column.name), "give it a value");
    }
    if (write_.verb == Verb::kAdd && !ParseNumber<int64_t>(cell.text())) {
      throw Mistake("value is not an integer or out of range");
    }
    if (write_.verb == Verb::kAddDecimal && !Decimal::Parse(cell.text())) {
      throw Mistake("value is not a valid float");
    }
    const bool repeated = !row_[id].is_hole() && std::count(named_, named_ + count_, id) > 0;
    if (!repeated) named_[count_++] = id;
    row_[id] = write_.verb == Verb::kAdd ? cell : Canonical(column, cell, arena_);
  }

  Arena& arena_;
  const View* view_;
  const TableSchema* table_;
  Cell* row_;
  uint32_t* named_;
  size_t count_ = 0;
  ClientWrite write_;
};

}  // namespace

const WriteCommand* FindWriteCommand(const Command& command) {
  if (!command.info->writes || command.keys.empty()) return nullptr;
  const auto* found =
      std::ranges::find(kWriteCommands, std::string_view(command.info->name), &WriteCommand::name);
  return found == kWriteCommands.end() ? nullptr : found;
}

bool ParseWrites(const Command& command, TurnMemory& memory, std::vector<ClientWrite>& out) {
  const WriteCommand& kind = *FindWriteCommand(command);
  const std::span<const std::string_view> args = command.args;
  const bool pairs = kind.shape == Shape::kHash && kind.verb == Verb::kSet;
  if ((pairs && args.size() % 2 != 0) || (kind.name == "mset" && args.size() % 2 == 0)) {
    throw Mistake(fmt::format("wrong number of arguments for '{}' command", kind.name));
  }
  for (const KeyArg& key : command.keys) {
    WriteBuilder builder(kind, args[key.index], memory);
    if (kind.shape && kind.shape != builder.shape()) return false;
    if (kind.shape == Shape::kHash) builder.Fields(args.subspan(2));
    if (kind.name == "set") builder.SetOptions(args.subspan(3));
    if (kind.shape == Shape::kJson) builder.Object(args[key.index + 1]);
    out.push_back(builder.Finish());
    out.back().ends_command = &key == &command.keys.back();
  }
  return true;
}

}  // namespace freshet::gateway

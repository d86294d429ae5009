#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace freshet::gateway {

// Where some of a command's keys are, as the reply to COMMAND describes it.
struct KeySpec {
  bool written = false;
  // The search begins at argument `begin`, or after the first `keyword` found from there on.
  // A negative `begin` counts from the end and searches backwards.
  int64_t begin = 0;
  std::string keyword;
  // Either the argument at `count_at` holds the number of keys, the first of which is at `first`,
  // or they run up to `last`. All three are relative to where the search begins.
  int64_t count_at = -1;
  int64_t first = 0;
  int64_t last = 0;
  int64_t step = 1;
  int64_t limit = 0;  // With a negative `last`: only one in `limit` of the arguments left are keys.

  bool operator==(const KeySpec&) const = default;
};

// What a command needs from the proxy.
enum class Role : uint8_t {
  kPlain,        // Shares a connection with other clients.
  kExclusive,    // Blocks or is slow, so it borrows a connection.
  kUnknown,      // Redis did not list it. It borrows a connection that is not used again.
  kPinning,      // Names or changes the connection itself, which the client then keeps.
  kUnsupported,  // Turns the connection into something that is not RESP.
  kOwn,          // FRESHET.*
  kAuth,
  kHello,
  kSelect,
  kLabel,  // CLIENT SETNAME and CLIENT SETINFO.
  kReplyMode,
  kTracking,
  kReset,
  kQuit,
  kPing,
  kMulti,
  kExec,
  kDiscard,
  kWatch,
  kUnwatch,
  kSubscribe,  // Any command that subscribes or unsubscribes.
  kMonitor,
  kWait,
  kAcl,  // May change what users are allowed to do.
};

struct CommandInfo {
  std::string name;  // In lower case; `client|id` for a subcommand.
  Role role = Role::kPlain;
  int64_t arity = -1;  // Counts the name. Negative: at least that many.
  bool writes = false;
  bool reads_only = false;
  bool script = false;           // EVAL, EVALSHA, FCALL and their read-only forms.
  bool whole_database = false;   // FLUSHALL, FLUSHDB and SWAPDB.
  bool variable_access = false;  // Whether it reads its keys depends on its options.
  bool has_subcommands = false;
  std::vector<KeySpec> key_specs;
  std::vector<std::string> categories;  // Such as @read.

  bool operator==(const CommandInfo&) const = default;

  bool Accepts(size_t arguments) const;
};

struct KeyArg {
  uint32_t index = 0;  // Into Command::args.
  bool written = false;
};

// One request. It points to bytes that something else owns.
struct Command {
  std::string_view wire;               // As an array of bulk strings, also if it was sent inline.
  std::vector<std::string_view> args;  // The name comes first.
  const CommandInfo* info = nullptr;
  std::vector<KeyArg> keys;  // None if the number of arguments is wrong.
  int db = 0;

  bool is(std::string_view lower_name) const { return info->name == lower_name; }
  std::string_view key(size_t n) const { return args[keys[n].index]; }
};

// Sets `command.keys` from its arguments and its info.
void FindKeys(Command& command);

// A command with its own bytes, which stay put when it is moved. Assign() reuses its memory.
class StoredCommand {
 public:
  StoredCommand() = default;
  explicit StoredCommand(const Command& command) { Assign(command); }
  StoredCommand(StoredCommand&&) = default;
  StoredCommand& operator=(StoredCommand&&) = default;

  void Assign(const Command& command);
  const Command& operator*() const { return command_; }
  const Command* operator->() const { return &command_; }

 private:
  std::vector<char> bytes_;
  Command command_;
};

// Whether `text` is `lower_word` in any mix of cases.
bool IsWord(std::string_view text, std::string_view lower_word);

// An error reply. `text` starts with a code such as ERR, and may hold any bytes.
std::string ErrorReply(std::string_view text);
std::string ArityError(const CommandInfo& info);

inline bool IsError(std::string_view reply) {
  return reply.starts_with('-') || reply.starts_with('!');
}

inline constexpr std::string_view kOk = "+OK\r\n";

}  // namespace freshet::gateway

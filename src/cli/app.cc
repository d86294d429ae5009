#include "cli/app.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>
#include <functional>

#include "cli/commands.h"
#include "config/units.h"
#include "core/text.h"

namespace freshet::cli {
namespace {

constexpr const char* kFooter =
    "Exit codes: 0 done; 1 failed, timed out, not healthy, or found drift; 2 a mistake in the\n"
    "command, the config, a server's settings or a grant.";

// Where the config comes from: a file, or flags.
struct ConfigFlags {
  std::string path = "freshet.yaml";
  std::string source;
  std::string redis = "redis://127.0.0.1:6379";
  std::vector<std::string> tables{"*"};
  std::string gateway;
  std::string http;
  bool adopt = false;

  // `takes_file` is false for the command that makes one.
  void AddTo(CLI::App& command, bool takes_file) {
    CLI::Option* file = nullptr;
    if (takes_file) {
      file = command.add_option("-c,--config", path, "The config file")->type_name("FILE");
      file->capture_default_str();
    }
    auto* url = command.add_option("--source", source, "The database, in place of a config file");
    url->type_name("URL");
    if (takes_file) {
      url->excludes(file);
    } else {
      url->description("The database")->required();
    }
    for (CLI::Option* option :
         {command.add_option("--redis", redis, "Redis")->type_name("URL")->capture_default_str(),
          command.add_option("--tables", tables, "Tables to mirror; all by default")
              ->type_name("A,B")
              ->delimiter(',')
              ->allow_extra_args(false),
          command.add_option("--gateway", gateway, "Where the gateway listens, or `off`")
              ->type_name("ADDRESS"),
          command.add_option("--http", http, "Where HTTP listens, or `off`")->type_name("ADDRESS"),
          command.add_flag("--adopt", adopt, "Take over matching keys that Redis already has")}) {
      option->needs(url);
    }
  }

  Config Load() const {
    if (source.empty()) {
      if (std::filesystem::exists(path)) return LoadConfig(path);
      throw Error(ErrorKind::kConfig, fmt::format("there is no config file {}", path),
                  "make one with `freshet init --source URL > freshet.yaml`, name another with -c, "
                  "or pass --source URL");
    }
    Config config;
    config.source = ParseSourceUrl(source);
    config.redis = ParseRedisUrl(redis);
    if (!gateway.empty()) config.gateway = ParseListenAddress(gateway);
    if (!http.empty()) config.http = ParseListenAddress(http);
    for (const std::string& table : tables) {
      config.keys.push_back({.table = {std::string(Trim(table))}, .adopt = adopt});
    }
    return config;
  }
};

Sinks Chosen(const Config& config, const std::string& name) {
  Sinks sinks = config.Sinks();
  std::vector<std::string> names;
  for (const SinkKind sink : sinks) names.emplace_back(NameOf(sink));
  if (!name.empty())
    std::erase_if(sinks, [&](SinkKind sink) { return NameOf(sink) != Lower(name); });
  if (!sinks.empty()) return sinks;
  throw Error(ErrorKind::kConfig,
              name.empty() ? "the config has no sink"
                           : fmt::format("the config has no sink `{}`", Printable(name)),
              names.empty() ? "ask for posted connectors at /connectors"
                            : "choose from " + Join(names, ", "));
}

void AddHistoryFlags(CLI::App& command, HistoryArguments& arguments) {
  command.add_option("TABLE", arguments.table, "Only this table");
  command.add_option("KEY", arguments.key, "Only this row, as its events spell the key");
  const auto text = [&](const char* name, std::string& value, const char* type, const char* about) {
    command.add_option(name, value, about)->type_name(type);
  };
  text("--op", arguments.op, "OP", "Only snapshot, insert, update, delete, truncate or gap");
  text("--txn", arguments.txn, "ID", "Only this transaction");
  text("--since", arguments.since, "TIME", "From this time, or from so long ago");
  text("--until", arguments.until, "TIME", "Up to this time");
  text("--as-of", arguments.as_of, "TIME", "Show the row as it was then");
  text("--after", arguments.after, "ID", "Only events after this one, or `now`");
  command.add_option("--limit", arguments.limit, "At most so many events")->type_name("N");
  command.add_flag("-f,--follow", arguments.follow, "Go on with events as they come");
  command.add_flag("--stats", arguments.stats, "Count operations, and rows per transaction");
  command.add_flag("--forget", arguments.forget, "Erase the row's events");
  command.add_flag("--json", arguments.json, "Print a line of JSON for each event");
}

// The library's message would repeat the arguments, and one may be a URL with a password.
Error ExtraArgument(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(true);
  const std::string word = extras.empty() ? "" : extras[0].substr(0, extras[0].find('='));
  const std::vector<CLI::App*> commands = app.get_subcommands();
  const bool is_word =
      !word.empty() && word.find_first_not_of("-_abcdefghijklmnopqrstuvwxyz") == word.npos;
  // Not -psecret, as MySQL's clients take a password.
  if (is_word && (word.starts_with("--") || (word.size() == 2 && word[0] == '-'))) {
    const std::string command = commands.empty() ? "COMMAND" : commands[0]->get_name();
    return {ErrorKind::kConfig, fmt::format("there is no option {} here", word),
            fmt::format("options go after the command: see `freshet {} --help`", command)};
  }
  if (is_word && word[0] != '-' && commands.empty()) {
    std::vector<std::string> names{"--help", "--version"};
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    return {ErrorKind::kConfig, fmt::format("there is no command `{}`", word),
            fmt::format("did you mean `freshet {}`?", Nearest(word, names))};
  }
  return {ErrorKind::kConfig, "an unknown command or option, or an argument too many",
          "see `freshet --help` and `freshet COMMAND --help`; a URL goes after --source"};
}

int Dispatch(int argc, char** argv) {
  CLI::App app(
      "Freshet keeps Redis, search indexes, Kafka and a change history true to a SQL database.",
      "freshet");
  app.set_version_flag("--version", "freshet " FRESHET_VERSION);
  app.footer(kFooter);
  app.require_subcommand(0, 1);

  ConfigFlags flags;
  std::function<int(const Config&)> chosen;
  const auto add = [&](const char* name, const char* about, decltype(chosen) run) {
    CLI::App* command = app.add_subcommand(name, about);
    flags.AddTo(*command, command->get_name() != "init");
    command->callback([&chosen, run = std::move(run)] { chosen = run; });
    return command;
  };

  std::string timeout = "30s";
  BackfillRequest backfill;
  HistoryArguments history;
  std::string sink;
  std::string bypass;
  bool as_json = false;
  bool repair = false;
  bool yes = false;
  bool retry = false;
  bool drop = false;
  const auto for_sinks = [&](const char* name, const char* about, const char* option,
                             std::function<int(const Config&, const Sinks&)> run) {
    CLI::App* command = add(name, about, [&sink, run = std::move(run)](const Config& config) {
      return run(config, Chosen(config, sink));
    });
    command->add_option(option, sink, "Only this sink")->type_name("SINK");
    return command;
  };
  add("run", "Feed every sink and serve the gateway, until SIGTERM or Ctrl-C", Run);
  add("init", "Print a commented config made from the live schema", Init);
  add("check", "Test the config, settings and grants, and say what a run would do", Check);
  for_sinks("wait", "Wait until every sink holds all that has been committed, backfills included",
            "--sink",
            [&](const Config& config, const Sinks& sinks) {
              return Wait(config, sinks, ParseDuration(timeout));
            })
      ->add_option("--timeout", timeout, "When to give up")
      ->type_name("DURATION")
      ->capture_default_str();
  add("status", "Show each pipeline's state, position, lag and backfills",
      [&](const Config& config) { return Status(config, as_json); })
      ->add_flag("--json", as_json, "Print one JSON object");
  for_sinks("verify", "Compare Redis and search with the database, under live writes", "--sink",
            [&](const Config& config, const Sinks& sinks) { return Verify(config, sinks, repair); })
      ->add_flag("--repair", repair, "Correct what differs");
  CLI::App* reload = for_sinks(
      "backfill", "Reload one table online, and wait for it", "--sink",
      [&](const Config& config, const Sinks& sinks) { return Backfill(config, sinks, backfill); });
  reload->add_option("TABLE", backfill.table, "A mirrored table")->required();
  reload->add_option("--from", backfill.lowest, "The first key; once for each leading column")
      ->type_name("VALUE")
      ->allow_extra_args(false);
  reload->add_option("--to", backfill.highest, "The last key, in the same way")
      ->type_name("VALUE")
      ->allow_extra_args(false);
  reload->add_option("--rate", backfill.rows_per_second, "At most so many rows a second")
      ->type_name("N")
      ->check(CLI::PositiveNumber);
  AddHistoryFlags(*add("history", "Read or follow the change history",
                       [&](const Config& config) { return History(config, history); }),
                  history);
  for_sinks("pause", "Stop feeding the sinks, until `resume` or a restart", "SINK",
            [](const Config& config, const Sinks& sinks) { return Pause(config, sinks, true); });
  for_sinks("resume", "Go on feeding sinks that were paused", "SINK",
            [](const Config& config, const Sinks& sinks) { return Pause(config, sinks, false); });
  add("bypass", "Send gateway reads to the database, or back to Redis",
      [&](const Config& config) { return Bypass(config, bypass == "on"); })
      ->add_option("STATE", bypass, "`on` for the database, `off` for Redis")
      ->required()
      ->check(CLI::IsMember({"on", "off"}));
  CLI::App* rejected =
      add("rejected", "List the write-behind writes and the documents that were refused",
          [&](const Config& config) { return Rejected(config, retry, drop); });
  rejected->add_flag("--retry", retry, "Apply them again, oldest first")
      ->excludes(rejected->add_flag("--drop", drop, "Forget them"));
  for_sinks("uninstall", "Remove all that Freshet made in the sinks and the database", "SINK",
            [&](const Config& config, const Sinks& sinks) { return Uninstall(config, sinks, yes); })
      ->add_flag("-y,--yes", yes, "Do not ask first");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    throw ExtraArgument(app);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitOk : kExitMisconfigured;
  }
  if (chosen) return chosen(flags.Load());
  fmt::print(stderr, "{}", app.help());
  return kExitMisconfigured;
}

}  // namespace

int Main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);  // NOLINT(cert-err33-c)
  try {
    return Dispatch(argc, argv);
  } catch (const Error& error) {
    fmt::print(stderr, "error: {}\n", error.Describe());
    return error.kind() == ErrorKind::kConfig ? kExitMisconfigured : kExitFailed;
  }
}

}  // namespace freshet::cli

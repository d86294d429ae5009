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

  void AddTo(CLI::App& command) {
    auto* file = command.add_option("-c,--config", path, "The config file")->type_name("FILE");
    file->capture_default_str();
    auto* url = command.add_option("--source", source, "The database, in place of a config file");
    url->type_name("URL")->excludes(file);
    for (CLI::Option* option :
         {command.add_option("--redis", redis, "Redis")->type_name("URL")->capture_default_str(),
          command.add_option("--tables", tables, "Tables to mirror; all by default")
              ->type_name("A,B")
              ->delimiter(',')
              ->allow_extra_args(false),
          command.add_option("--gateway", gateway, "Where the gateway listens, or `off`"),
          command.add_option("--http", http, "Where HTTP listens, or `off`"),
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

int Dispatch(int argc, char** argv) {
  CLI::App app("Freshet keeps Redis true to a MySQL, MariaDB or PostgreSQL database.", "freshet");
  app.set_version_flag("--version", "freshet " FRESHET_VERSION);
  app.footer(kFooter);
  app.require_subcommand(0, 1);

  ConfigFlags flags;
  std::function<int(const Config&)> chosen;
  const auto add = [&](const char* name, const char* about, decltype(chosen) run) {
    CLI::App* command = app.add_subcommand(name, about);
    flags.AddTo(*command);
    command->callback([&chosen, run = std::move(run)] { chosen = run; });
    return command;
  };

  std::string timeout = "30s";
  std::string table;
  std::string sink;
  std::string bypass;
  bool as_json = false;
  bool repair = false;
  bool yes = false;
  bool retry = false;
  bool drop = false;
  add("run", "Mirror the database and serve the gateway, until SIGTERM or Ctrl-C", Run);
  add("init", "Print a commented config made from the live schema", Init);
  add("check", "Test the config, settings and grants, and say what a run would do", Check);
  add("wait", "Wait until Redis holds all that has been committed, backfills included",
      [&](const Config& config) { return Wait(config, ParseDuration(timeout)); })
      ->add_option("--timeout", timeout, "When to give up")
      ->type_name("DURATION")
      ->capture_default_str();
  add("status", "Show the pipeline's state, position, lag and backfills",
      [&](const Config& config) { return Status(config, as_json); })
      ->add_flag("--json", as_json, "Print one JSON object");
  add("verify", "Compare Redis with the database, under live writes", [&](const Config& config) {
    return Verify(config, repair);
  })->add_flag("--repair", repair, "Correct what differs");
  add("backfill", "Reload one table online, and wait for it",
      [&](const Config& config) { return Backfill(config, table); })
      ->add_option("TABLE", table, "A mirrored table")
      ->required();
  add("bypass", "Send gateway reads to the database, or back to Redis",
      [&](const Config& config) { return Bypass(config, bypass == "on"); })
      ->add_option("STATE", bypass)
      ->required()
      ->check(CLI::IsMember({"on", "off"}));
  CLI::App* rejected = add("rejected", "List the write-behind writes that the database refused",
                           [&](const Config& config) { return Rejected(config, retry, drop); });
  rejected->add_flag("--retry", retry, "Apply them again, oldest first")
      ->excludes(rejected->add_flag("--drop", drop, "Forget them"));
  CLI::App* uninstall = add("uninstall", "Remove all that Freshet made in Redis and the database",
                            [&](const Config& config) { return Uninstall(config, yes); });
  uninstall->add_option("SINK", sink, "Only this sink")->check(CLI::IsMember({"redis"}));
  uninstall->add_flag("-y,--yes", yes, "Do not ask first");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // The library's message would repeat the arguments, and one may be a URL with a password.
    throw Error(ErrorKind::kConfig, "an unknown command or option, or an argument too many",
                "see `freshet --help` and `freshet COMMAND --help`; a URL goes after --source");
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

#include "connect/store.h"

#include <dirent.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "core/text.h"

namespace freshet::connect {
namespace {

namespace fs = std::filesystem;

void RequireCall(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

void SyncFolder(const fs::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> handle(opendir(folder.c_str()), closedir);
  RequireCall(handle && fsync(dirfd(handle.get())) == 0);
}

void Replace(const fs::path& path, const std::string& text) {
  std::string draft = path.string() + ".XXXXXX";
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fdopen(mkstemp(draft.data()), "w"), fclose);
  RequireCall(file != nullptr);
  try {
    RequireCall(fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
                fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0);
    fs::rename(draft, path);
  } catch (const std::system_error&) {
    unlink(draft.c_str());
    throw;
  }
}

Error Unusable(ErrorKind kind, const fs::path& folder, const std::system_error& error) {
  return {kind,
          fmt::format("cannot keep connectors in {}: {}", folder.string(), error.code().message()),
          "make that a folder which this user can write to, or change `data_dir`"};
}

}  // namespace

Store::Store(const Config& config)
    : folder_(fs::path(config.data_dir) / ("connectors-" + config.name)) {}

fs::path Store::PathOf(const std::string& name) const {
  return folder_ / (HashHex(name) + ".json");
}

std::vector<Definition> Store::Load() const try {
  std::vector<Definition> definitions;
  if (!fs::exists(folder_)) return definitions;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const fs::path& path = entry.path();
    if (path.extension() != ".json") continue;
    const std::string text = ReadFile(path);
    try {
      definitions.push_back(ParseStored(text));
    } catch (const Error& error) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("cannot read the connector in {}: {}", path.string(), error.cause()),
                  error.cure() + "; or remove the file, and post the connector again");
    }
  }
  return definitions;
} catch (const std::system_error& error) {
  throw Unusable(ErrorKind::kConfig, folder_, error);
}

void Store::Save(const Definition& definition) const try {
  if (fs::create_directories(folder_)) SyncFolder(folder_.parent_path());
  Replace(PathOf(definition.name), StoredJson(definition) + "\n");
  SyncFolder(folder_);
} catch (const std::system_error& error) {
  throw Unusable(ErrorKind::kUnavailable, folder_, error);
}

void Store::Remove(const std::string& name) const try {
  if (fs::remove(PathOf(name))) SyncFolder(folder_);
} catch (const std::system_error& error) {
  throw Unusable(ErrorKind::kUnavailable, folder_, error);
}

}  // namespace freshet::connect

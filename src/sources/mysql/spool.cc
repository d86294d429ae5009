#include "sources/mysql/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "sources/mysql/wire.h"

namespace freshet::mysql {
namespace {

constexpr size_t kSpoolMemoryBytes = size_t{2} << 20;
constexpr size_t kSpoolWindowBytes = size_t{256} << 10;
constexpr size_t kShelvedBytes = size_t{64} << 10;

[[noreturn]] void ThrowSpoolFailure(int error) {
  throw Error(ErrorKind::kUnavailable,
              fmt::format("cannot keep a large transaction in a temporary file: {}",
                          std::generic_category().message(error)),
              "set TMPDIR to a writable directory with room for the largest transaction");
}

std::FILE* OpenNamelessFile() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "freshet-XXXXXX";
  if (error) ThrowSpoolFailure(error.value());
  const int fd = mkostemp(path.data(), O_CLOEXEC);
  if (fd < 0) ThrowSpoolFailure(errno);
  unlink(path.c_str());
  std::FILE* const file = fdopen(fd, "w+");
  if (file == nullptr) {
    close(fd);
    ThrowSpoolFailure(ENOMEM);
  }
  return file;
}

}  // namespace

void Spool::CloseFile::operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }

void Spool::Append(const RowsHeader& header, std::string_view body) {
  const Prefix prefix{header, body.size()};
  memory_.append(reinterpret_cast<const char*>(&prefix), sizeof(prefix));
  if (memory_.size() + body.size() <= kSpoolMemoryBytes) {
    memory_ += body;
    return;
  }
  Spill(memory_);
  memory_.clear();
  Spill(body);
}

Spool::Record Spool::Read(uint64_t& offset) {
  Prefix prefix;
  std::memcpy(&prefix, Bytes(offset, sizeof(prefix)).data(), sizeof(prefix));
  const Record record{prefix.header, Bytes(offset + sizeof(prefix), prefix.body_bytes)};
  offset += sizeof(prefix) + prefix.body_bytes;
  return record;
}

void Spool::Truncate(uint64_t offset) {
  memory_.resize(offset - std::min(offset, file_bytes_));
  if (!file_) return;
  file_bytes_ = std::min(offset, file_bytes_);
  Recycle(window_);
  if (file_bytes_ == 0) file_.reset();
}

void Spool::Shelve() {
  if (memory_.size() > kShelvedBytes) {
    Spill(memory_);
    memory_.clear();
  }
  memory_.shrink_to_fit();
}

void Spool::Spill(std::string_view bytes) {
  if (!file_) file_.reset(OpenNamelessFile());
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(file_bytes_));
    if (written < 0) ThrowSpoolFailure(errno);
    bytes.remove_prefix(written);
    file_bytes_ += written;
  }
}

std::string_view Spool::Bytes(uint64_t offset, size_t size) {
  if (offset >= file_bytes_) return std::string_view(memory_).substr(offset - file_bytes_, size);
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    window_offset_ = offset;
    window_.resize(std::min<uint64_t>(std::max(size, kSpoolWindowBytes), file_bytes_ - offset));
    const ssize_t got =
        pread(fileno(file_.get()), window_.data(), window_.size(), static_cast<off_t>(offset));
    if (got != std::ssize(window_)) ThrowSpoolFailure(got < 0 ? errno : EIO);
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

}  // namespace freshet::mysql

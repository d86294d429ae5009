#include "sinks/sink.h"

#include <stdexcept>

namespace freshet {
namespace {

[[noreturn]] void Unsupported() {
  throw std::logic_error("a sink was asked for what none of its entries can need");
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter,performance-unnecessary-value-param)
void Sink::Append(const View&, const Event&) { Unsupported(); }
void Sink::NoteGap(const View&, const Gap&) { Unsupported(); }
void Sink::Put(const View&, std::string_view, Row, PutMode) { Unsupported(); }
void Sink::Remove(std::string_view) { Unsupported(); }
std::vector<bool> Sink::CanPatch(const View&, std::span<const std::string> keys) {
  return std::vector<bool>(keys.size());
}
void Sink::Patch(const View&, std::string_view, Row) { Unsupported(); }
std::vector<Row> Sink::Recall(const View&, std::span<const std::string> keys, Arena&) {
  return std::vector<Row>(keys.size());
}
std::vector<Drift> Sink::Compare(const View&, std::span<const Row>) { Unsupported(); }
std::vector<std::string> Sink::ScanKeys(const std::string&, std::string&) { Unsupported(); }
void Sink::SetLink(const std::string&, std::string_view, bool) { Unsupported(); }
void Sink::ResetLinks(const std::string&, bool) { Unsupported(); }
std::optional<std::vector<std::vector<std::string>>> Sink::FindLinks(const std::string&,
                                                                     std::span<const std::string>,
                                                                     size_t) {
  Unsupported();
}
void Sink::RemoveMember(const View&, std::string_view, std::string_view) { Unsupported(); }
std::vector<std::vector<std::string>> Sink::ScanMembers(const View&, std::span<const std::string>,
                                                        std::span<std::string>) {
  Unsupported();
}
std::vector<std::string> Sink::Misfits(const View&, std::span<const std::string>) { Unsupported(); }
void Sink::Invalidate(const View&, std::string_view) { Unsupported(); }
void Sink::SetBypassed(bool) { Unsupported(); }
void Sink::RemoveEvictionNote(std::string_view) { Unsupported(); }
std::optional<std::vector<std::string>> Sink::AskLeader(uint64_t, std::vector<std::string>,
                                                        std::chrono::milliseconds) {
  Unsupported();
}
// NOLINTEND(readability-named-parameter,performance-unnecessary-value-param)

}  // namespace freshet

#include "sources/postgres/lineage.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/text.h"

namespace freshet::postgres {
namespace {

// Then a line for each table: kNoteWords, and kMemberWords for each relation of its family.
constexpr std::string_view kLineageTitle =
    "Freshet's notes, format 1. Changing them rebuilds tables.";
constexpr size_t kNoteWords = 6;
constexpr size_t kMemberWords = 4;

// Without pages, and never truncated or vacuumed: no reader can ever have seen a row of it.
constexpr const char* kNeverWrittenSql = R"(
  SELECT bool_and(relkind = 'p' OR relfilenode = oid AND reltuples < 0 AND pg_relation_size(oid) = 0)
  FROM pg_class WHERE oid = ANY (string_to_array($1, ' ')::oid[]))";

std::string HashOfLabels(const Relation& relation, uint32_t last) {
  std::string text;
  for (const Attribute& attribute : relation.attributes) {
    for (const Label& label : attribute.labels) {
      if (label.oid <= last) text += fmt::format("{}@{} ", label.oid, label.version);
    }
  }
  return HashHex(text);
}

}  // namespace

Lineage Lineage::Parse(std::string_view text) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  if (lines.empty() || lines[0] != kLineageTitle) return {};
  Lineage lineage;
  for (const std::string_view line : std::span(lines).subspan(1)) {
    const std::vector<std::string_view> words = Split(line, ' ');
    if (words.size() < kNoteWords || (words.size() - kNoteWords) % kMemberWords != 0) return {};
    const auto word = [&](size_t at) { return std::string(words[at]); };
    const auto oid = [&](size_t at) { return ParseNumber<uint32_t>(words[at]).value_or(0); };
    Note& note = lineage.notes_[oid(0)];
    note = {word(1), word(2), word(3), word(4)};
    for (const std::string_view step : Split(words[5], ',')) {
      const size_t at = step.find('@');
      note.label_steps[ParseNumber<uint32_t>(step.substr(0, at)).value_or(0)] =
          ParseLsn(step.substr(at + 1));
    }
    if (note.label_steps.empty()) return {};
    for (size_t at = kNoteWords; at < words.size(); at += kMemberWords) {
      note.members[oid(at)] = {word(at + 1), word(at + 2), word(at + 3)};
    }
  }
  return lineage;
}

std::string Lineage::Serialize() const {
  std::string text(kLineageTitle);
  for (const auto& [oid, note] : notes_) {
    std::vector<std::string> steps;
    steps.reserve(note.label_steps.size());
    for (const auto& [last, lsn] : note.label_steps)
      steps.push_back(fmt::format("{}@{}", last, FormatLsn(lsn)));
    text += fmt::format("\n{} {} {} {} {} {}", oid, note.fingerprint, note.plain_fingerprint,
                        note.key, note.labels, Join(steps, ","));
    for (const auto& [part, member] : note.members) {
      text +=
          fmt::format(" {} {} {} {}", part, member.shape, member.storage, member.column_versions);
    }
  }
  return text;
}

void Lineage::Apply(TableSchema& table) const {
  auto& detail = std::any_cast<TableDetail&>(table.detail);
  const auto found = notes_.find(detail.root->oid);
  if (found == notes_.end()) return;
  const Note& note = found->second;
  detail.label_steps = note.label_steps;
  // Not the plain one, which comes back when a partition that was added is dropped with its rows.
  table.fingerprint = note.plain_fingerprint == detail.plain_fingerprint
                          ? note.fingerprint
                          : HashHex(note.fingerprint + detail.plain_fingerprint);
}

Lineage::Note Lineage::NoteOf(const TableDetail& table) {
  Note note{.plain_fingerprint = table.plain_fingerprint, .key = HashHex(table.key_signature)};
  uint32_t last_label = 0;
  for (const Attribute& attribute : table.root->attributes) {
    for (const Label& label : attribute.labels) last_label = std::max(last_label, label.oid);
  }
  note.labels = HashOfLabels(*table.root, last_label);
  note.label_steps[last_label] = 0;
  for (const RelationPtr& member : table.family) {
    note.members[member->oid] = {HashHex(member->shape), HashHex(member->storage),
                                 HashHex(member->column_versions)};
  }
  return note;
}

bool Lineage::Describes(const TableList& tables) const {
  return tables.size() == notes_.size() && std::ranges::all_of(tables, [&](const auto& table) {
           const TableDetail& detail = DetailOf(*table);
           const auto found = notes_.find(detail.root->oid);
           return found != notes_.end() &&
                  found->second.plain_fingerprint == detail.plain_fingerprint &&
                  found->second.members == NoteOf(detail).members;
         });
}

bool Lineage::KeepsRows(Connection& connection, const Note& before, const TableDetail& table) {
  Note now = NoteOf(table);
  const uint32_t last_label = before.label_steps.rbegin()->first;
  if (now.key != before.key || HashOfLabels(*table.root, last_label) != before.labels) {
    return false;
  }
  for (const auto& [oid, old] : before.members) {
    const auto member = now.members.extract(oid);
    if (!member || member.mapped().shape != old.shape) return false;
    // A rewrite that changes values also updates the catalog's row for their column.
    if (member.mapped().storage != old.storage &&
        member.mapped().column_versions != old.column_versions) {
      return false;
    }
  }
  std::vector<std::string> added;
  added.reserve(now.members.size());
  for (const auto& [oid, member] : now.members) added.push_back(std::to_string(oid));
  return added.empty() || connection.Query(kNeverWrittenSql, {Join(added, " ")})[0].Bool();
}

Lineage Lineage::Next(Connection& connection, const TableList& tables) const {
  const Lsn end_of_log = ParseLsn(connection.Query("SELECT pg_current_wal_insert_lsn()")[0].View());
  Lineage next;
  for (const auto& table : tables) {
    const TableDetail& detail = DetailOf(*table);
    Note& note = next.notes_[detail.root->oid] = NoteOf(detail);
    note.fingerprint = table->fingerprint;
    const auto found = notes_.find(detail.root->oid);
    if (found == notes_.end()) {
      // For the reason in Apply(), should the notes be lost.
      if (detail.root->kind == 'p' || detail.family.size() > 1)
        note.fingerprint = HashHex(note.fingerprint);
      continue;
    }
    const Note& before = found->second;
    if (note.plain_fingerprint != before.plain_fingerprint &&
        !KeepsRows(connection, before, detail))
      continue;
    note.fingerprint = before.fingerprint;
    const uint32_t last_label = note.label_steps.begin()->first;
    note.label_steps = before.label_steps;
    note.label_steps.try_emplace(last_label, end_of_log);
  }
  return next;
}

}  // namespace freshet::postgres

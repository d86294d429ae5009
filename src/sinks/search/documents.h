#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "views/view.h"

// Keys as `_id`s and rows as documents, in forms that a search server always takes.
namespace freshet::search {

// The member that holds the key, in hexadecimal, of a document whose `_id` is a digest.
inline constexpr std::string_view kKeyField = "freshet_key";

// The two parts of `<index>/<name>`.
std::string_view IndexOfKey(std::string_view key);
std::string_view NameOfKey(std::string_view key);

// Whether a view's `_id`s are in hexadecimal: they are if a column of theirs is binary.
bool HasHexIds(const View& view);

// Sets `id` for a key's name. Returns true if it had to be a digest, which only kKeyField can undo.
bool MakeId(std::string_view name, bool hex, std::string& id);
// The reverse. Nothing for a digest.
std::optional<std::string> NameOfId(std::string_view id, bool hex);

// The reverse of Hex().
std::optional<std::string> Unhex(std::string_view digits);

// Appends valid JSON on one line, with a string in place of each value that would fail the whole
// document: a very long number, an object that repeats a name, and what is nested very deep.
void AppendTamed(std::string_view json, std::string& out);

// Makes documents, and keeps its buffers between them.
class DocumentMaker {
 public:
  // Sets id() and document() for one of the view's rows.
  void Make(const View& view, std::string_view key, Row row);

  std::string_view id() const { return id_; }
  std::string_view document() const { return document_; }

 private:
  std::string id_;
  std::string document_;
  std::string scratch_;
};

}  // namespace freshet::search

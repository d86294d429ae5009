#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/row.h"
#include "views/view.h"

// The text of rows in the history.
namespace freshet::history {

// Appends the row as a JSON object on one line. Returns whether it is a draft for CompleteDraft():
// one with `?` for values that the row's previous event may have. Those are the holes of an old
// row, and the Unchanged cells of a new one. A new row's other holes are left out.
bool AppendDraft(const View& feed, Row row, bool is_old, std::string& out);

// Appends `draft` with each `?` replaced by that member of `known`, a JSON object or empty. Members
// that `known` lacks are left out.
void CompleteDraft(std::string_view draft, std::string_view known, std::string& out);

// `object` without the members that have one of these quoted names. It may point into `buffer`.
std::string_view WithoutMembers(std::string_view object, const std::vector<std::string>& names,
                                std::string& buffer);

// Walks the members of an object that AppendDraft() made.
class Members {
 public:
  explicit Members(std::string_view object) : rest_(object) {}

  bool Next();

  std::string_view name() const { return name_; }  // With its quotes.
  std::string_view value() const { return value_; }

 private:
  std::string_view rest_;  // From the brace or comma before the next member.
  std::string_view name_;
  std::string_view value_;
};

// The value of the member with this quoted name, or empty. It is looked for from `from`, which is
// moved past it, so that asking in the object's order takes one pass.
std::string_view FindMember(std::string_view object, std::string_view name, Members& from);

}  // namespace freshet::history

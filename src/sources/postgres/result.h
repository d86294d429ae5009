#pragma once

#include <libpq-fe.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace freshet::postgres {

// Takes the fields of one row of a Result from left to right. NULL reads as empty, false or 0.
class Fields {
 public:
  Fields(const PGresult* result, int row) : result_(result), row_(row) {}

  std::string_view View() {
    const int column = column_++;
    if (row_ >= PQntuples(result_) || column >= PQnfields(result_)) return {};
    return {PQgetvalue(result_, row_, column),
            static_cast<size_t>(PQgetlength(result_, row_, column))};
  }

  std::string Text() { return std::string(View()); }
  bool Bool() { return View() == "t"; }

  char Char() {
    const std::string_view text = View();
    return text.empty() ? '\0' : text.front();
  }

  template <typename T>
  T Number() {
    return ParseNumber<T>(View()).value_or(0);
  }

  // A field that holds numbers with spaces between them.
  template <typename T>
  std::vector<T> Numbers() {
    std::vector<T> numbers;
    for (const std::string_view word : Split(View(), ' ')) {
      numbers.push_back(ParseNumber<T>(word).value_or(0));
    }
    return numbers;
  }

 private:
  const PGresult* result_;
  int row_;
  int column_ = 0;
};

// What one statement returned, in text form. It must outlive its Fields.
class Result {
 public:
  explicit Result(PGresult* result) : result_(result, PQclear) {}

  const PGresult* get() const { return result_.get(); }
  int size() const { return PQntuples(get()); }
  bool empty() const { return size() == 0; }
  Fields operator[](int row) const { return {get(), row}; }

  std::vector<Fields> rows() const {
    std::vector<Fields> all;
    all.reserve(static_cast<size_t>(size()));
    for (int row = 0; row < size(); ++row) all.emplace_back(get(), row);
    return all;
  }

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

}  // namespace freshet::postgres

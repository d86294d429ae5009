#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connect/definition.h"
#include "core/error.h"

namespace freshet::connect {

// What is wrong with each property, by its name. No text repeats a value.
using Problems = std::map<std::string, Error>;

// A connector's settings, as a translation reads them. It collects mistakes, so that one reply
// names them all, and whatever is never asked for is one.
class Properties {
 public:
  explicit Properties(const Settings& settings) : settings_(settings) {}

  // Nothing if it is absent.
  std::optional<std::string> Exact(const std::string& name);
  // Without space around it. Nothing if that is all there is.
  std::optional<std::string> Text(const std::string& name);
  // `name`, or else `older`, the name that it used to have. Empty if both are missing.
  std::string Required(const std::string& name, const std::string& older = "");
  std::vector<std::string> List(const std::string& name);
  // One of `words`, whatever its case.
  std::optional<std::string> Choice(const std::string& name, const std::vector<std::string>& words);
  std::optional<bool> Flag(const std::string& name);
  std::optional<int> Number(const std::string& name, int least, int most);

  // For one that only tunes what Freshet does not have.
  void Ignore(const std::string& name) { asked_.insert(name); }

  // Runs `step`. An Error that it throws is the property's mistake.
  template <typename Step>
  void Try(const std::string& name, Step step) {
    try {
      step();
    } catch (const Error& error) {
      Refuse(name, "cannot be used: " + error.cause(), error.cure());
    }
  }

  // `why` goes on from the property's name.
  void Refuse(const std::string& name, const std::string& why, const std::string& cure);
  void RefuseTheRest();
  const Problems& problems() const { return problems_; }

 private:
  const Settings& settings_;
  std::set<std::string> asked_;
  Problems problems_;
};

}  // namespace freshet::connect

#include "config/document.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <sstream>
#include <vector>

#include "core/text.h"

namespace freshet::config {
namespace {

// yaml-cpp takes up to 300 bytes of memory for each byte of a dense list.
constexpr size_t kMaxDocumentBytes = size_t{2} << 20;

// At a comma outside any list, yaml-cpp reports empty documents for ever and reads nothing.
class ProgressGuard final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "a stray comma or bracket");
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t,
                const std::string&) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

 private:
  int last_start_ = -1;
};

std::vector<YAML::Node> LoadDocuments(const std::string& text) {
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ProgressGuard guard;
  while (parser.HandleNextDocument(guard)) {
  }
  return YAML::LoadAll(text);
}

// The parser stops some way after a mistake that came with pasting, and does not name it.
Error SyntaxError(const Config& config, const std::string& text, const YAML::Exception& error) {
  const auto line_of = [&](size_t at) {
    return 1 + static_cast<int>(std::ranges::count(std::string_view(text).substr(0, at), '\n'));
  };
  if (const size_t at = ("\n" + text).find("\n```"); at != text.npos) {
    return config.ErrorAt(line_of(at), "not valid YAML: a Markdown code fence",
                          "remove the lines that start with ```");
  }
  if (const size_t at = text.find(":\xC2\xA0"); at != text.npos) {
    return config.ErrorAt(line_of(at), "not valid YAML: a no-break space follows the colon",
                          "type an ordinary space in its place");
  }
  return config.ErrorAt(error.mark.line + 1, "not valid YAML: " + Printable(error.msg),
                        "indent with spaces, not tabs, and put values with { } * or `: ` in "
                        "straight quotes, such as \"user:{id}\"");
}

}  // namespace

YAML::Node ParseDocument(const Config& config, const std::string& text) {
  if (text.size() > kMaxDocumentBytes) {
    throw config.ErrorAt(
        1, "the config is larger than 2 MB",
        "let `table: \"*\"` stand for many tables, or split it between deployments");
  }
  if (text.find('\r') != text.npos && text.find('\n') == text.npos) {
    throw config.ErrorAt(1, "the lines end in a bare carriage return",
                         "save it with LF or CRLF line endings");
  }
  std::vector<YAML::Node> documents;
  try {
    documents = LoadDocuments(text);
  } catch (const YAML::DeepRecursion& error) {
    throw config.ErrorAt(error.mark.line + 1, "not valid YAML: it nests hundreds of levels deep",
                         "close each [ and {");
  } catch (const YAML::Exception& error) {
    throw SyntaxError(config, text, error);
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    throw config.ErrorAt(documents[1].Mark().line + 1, "a second YAML document starts here",
                         "remove the `---` above it");
  }
  return documents.empty() ? YAML::Node(YAML::NodeType::Null) : documents[0];
}

}  // namespace freshet::config

# Writes OUTPUT, the definition of EmbeddedFiles() (src/http/embedded_files.h) for FILES.
set(items "")
foreach(file ${FILES})
  get_filename_component(name ${file} NAME)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND items "      {\"${name}\", \"${escaped}\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"http/embedded_files.h\"

std::span<const freshet::http::EmbeddedFile> freshet::http::EmbeddedFiles() {
  using namespace std::string_view_literals;
  static constexpr EmbeddedFile kFiles[] = {
${items}  };
  return kFiles;
}
")

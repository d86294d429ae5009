# What `cmake --install` puts under a prefix, which is also what the .deb holds.
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

install(TARGETS freshet)
install(FILES ${packaging}/freshet.service DESTINATION lib/systemd/system)
install(FILES ${packaging}/freshet.yaml ${packaging}/alerts.yml DESTINATION share/freshet)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/freshet)
install(DIRECTORY docs DESTINATION share/doc/freshet)

# The man page and the completions are made from the program's own help, so they cannot drift.
install(CODE "set(manual [[${packaging}/manual.sh]])")
install(CODE [[
  execute_process(COMMAND bash "${manual}" "$<TARGET_FILE:freshet>"
                          "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/share"
                  OUTPUT_VARIABLE made OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" made "${made}")
  list(TRANSFORM made PREPEND "${CMAKE_INSTALL_PREFIX}/share/")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${made})
]])

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Freshet project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps Redis and other sinks true to a SQL database")
set(CPACK_PACKAGE_DESCRIPTION
    "Freshet reads the log of MySQL, MariaDB or PostgreSQL, and feeds Redis,
search indexes, Kafka, KurrentDB and a change history of its own.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/postinst ${packaging}/debian/prerm
                                       ${packaging}/debian/postrm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

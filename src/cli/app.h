#pragma once

namespace freshet::cli {

// Parses the command line, runs the command, and returns the exit code.
int Main(int argc, char** argv);

}  // namespace freshet::cli

# The steps of `./dev test`, cheapest first. Sourced by ./dev.

LINT_STEPS=(format python includes tidy)
STEPS=("${LINT_STEPS[@]}" build unit e2e asan fuzz tsan)

JOBS=$(nproc)
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS="halt_on_error=1:second_deadlock_stack=1:suppressions='$PWD/tools/tsan.supp'"

step_format() {
  cxx_files | xargs clang-format-19 --dry-run --Werror
  ruff format --check --quiet
}

step_python() {
  ruff check --quiet
  mypy
}

step_includes() {
  python tools/check_includes.py
}

# Arguments: folders under src/, or none for all. Most of clang-tidy's time goes on library
# headers, so it reads the unity build's files, one for each folder and one for its tests.
step_tidy() {
  configure_asan
  local folder targets=()
  for folder; do
    folder=${folder#src/}
    folder=${folder%/}
    [[ -d src/$folder ]] || fail "there is no folder src/$folder"
    targets+=(-e "/freshet_${folder//\//_}\(_test\)\?\.dir/" -e "/src/$folder/[^/]*$")
  done
  (($#)) || targets=(-e .)
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build-asan/compile_commands.json | grep "${targets[@]}" |
    xargs -d '\n' -n 1 -P "$JOBS" clang-tidy-19 -p build-asan --quiet \
      --checks=-bugprone-suspicious-include --extra-arg=-fno-caret-diagnostics
  (($#)) || tidy_programs
}

# The load generators and the examples, which CMake does not build.
tidy_programs() {
  local flags
  read -ra flags < <(pkg-config --cflags libpq libmariadb)
  find bench examples -name '*.cc' |
    xargs -P "$JOBS" -I {} clang-tidy-19 --quiet --header-filter=bench/ {} -- \
      -std=c++20 -Isrc -fno-caret-diagnostics "${flags[@]}"
}

step_build() {
  cmake_configure build -DFRESHET_TESTS=ON
  build_release all
}

# Arguments go to ctest.
step_unit() {
  step_build
  unit_tests build "$@"
}

# Arguments go to pytest, here and in the sanitizers' steps.
step_e2e() {
  build_release freshet
  end_to_end_tests build -m "not slow" "$@"
}

# Not one of STEPS: it would take CI past half an hour.
step_slow() {
  build_release freshet
  end_to_end_tests build -m slow "$@"
}

step_asan() {
  configure_asan
  cmake --build build-asan -j "$JOBS"
  unit_tests build-asan
  end_to_end_tests build-asan -m sanitize "$@"
}

step_tsan() {
  configure_sanitized build-tsan thread
  cmake --build build-tsan -j "$JOBS" --target freshet
  end_to_end_tests build-tsan -m threads "$@"
}

# Arguments: seconds for each fuzzer, then the fuzzers' names, or none for all.
step_fuzz() {
  local seconds=${1:-10} name names=("${@:2}")
  ((${#names[@]})) || mapfile -t names < <(find src -name '*_fuzz.cc' -exec basename {} .cc \;)
  ((${#names[@]})) || fail "src/ has no *_fuzz.cc"
  configure_asan
  cmake --build build-asan -j "$JOBS" --target "${names[@]}"
  for name in "${names[@]}"; do
    local corpus=build-asan/corpus/$name
    mkdir -p "$corpus"
    if ! "build-asan/$name" "$corpus" -max_total_time="$seconds" -timeout=10 -malloc_limit_mb=512 \
      -artifact_prefix="$corpus-" 2>"$corpus.log"; then
      tail -n 80 "$corpus.log"
      fail "$name failed: replay it with build-asan/$name and the file named above"
    fi
    echo "$name: $(tail -n 1 "$corpus.log")"
  done
}

# Runs every step even if one fails, so that one run shows all that is wrong.
run_steps() {
  local step start status summary="" failed=0
  for step; do
    printf '\n== %s\n' "$step"
    start=$SECONDS
    # Not `step || ...`, inside which bash would ignore each failure but the last.
    set +e
    (set -e; "step_$step")
    status=$?
    set -e
    ((status == 0)) && status=ok || { status=FAILED; failed=$((failed + 1)); }
    summary+=$(printf '\n%-9s %-7s %4d s' "$step" "$status" $((SECONDS - start)))
    echo "== ${summary##*$'\n'}"
  done
  printf '%s\n%-17s %4d s\n' "$summary" total "$SECONDS"
  echo "steps: $(($# - failed)) passed, $failed failed"
  ((failed == 0))
}

cxx_files() {
  find src tests bench examples -name '*.cc' -o -name '*.h'
}

# Each folder is compiled as one file, which reads the libraries' headers once.
cmake_configure() {
  cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "${@:2}" >/dev/null
}

build_release() {
  [[ -f build/build.ninja ]] || cmake_configure build
  cmake --build build -j "$JOBS" --target "$1"
}

configure_sanitized() {
  cmake_configure "$1" -DCMAKE_CXX_COMPILER=clang++-19 -DFRESHET_SANITIZE="$2" "${@:3}"
}

# One build serves ASan, UBSan, the fuzzers and clang-tidy.
configure_asan() {
  configure_sanitized build-asan address,undefined -DFRESHET_TESTS=ON -DFRESHET_FUZZ=ON
}

unit_tests() {
  ctest --test-dir "$1" -j "$JOBS" --output-on-failure --no-tests=error --timeout 300 "${@:2}"
}

# Tests spend much of their time waiting, so there are more workers than cores.
end_to_end_tests() {
  FRESHET_BINARY=$PWD/$1/freshet pytest -q -n $((JOBS < 8 ? JOBS + 1 : 8)) --dist loadgroup \
    --durations 5 "${@:2}"
}

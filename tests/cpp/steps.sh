# What `run` and `matrix` share. Builds go to build/cpp/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
out=$PWD/build/cpp
mkdir -p "$out"
# The tests start more threads than a small machine has cores.
export OMP_WAIT_POLICY=passive

sanitize="-O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"

# configure SOURCE NAME FLAGS [CMAKE OPTION...]
configure() {
  cmake -S "$1" -B "$out/$2" -DCMAKE_CXX_FLAGS="$3" "${@:4}" --log-level=WARNING >/dev/null
}

build() { cmake --build "$out/$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-2}" "${@:2}" >/dev/null; }

run_ctest() { ctest --test-dir "$out/$1" --output-on-failure --no-tests=error; }

# unit NAME FLAGS [CMAKE OPTION...]: builds and runs the unit tests, under $emulator if it is set.
unit() {
  configure tests/cpp "$@"
  build "$1" --target unit
  ${emulator:-} "$out/$1/unit${suffix:-}" --no-intro | tee "$out/$1.log" | sed "s/^/$1: /"
}

# same_bits NAME...: these builds of the unit tests gave the same answers.
same_bits() {
  grep -q ^digest "$out/$1.log"
  for name in "${@:2}"; do
    diff <(grep ^digest "$out/$1.log") <(grep ^digest "$out/$name.log")
  done
  echo "the same bits: $*"
}

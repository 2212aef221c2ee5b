# What `windows` and `macos` share. Zig brings Clang, libc++ and each system's headers and
# libraries. Eigen and doctest are Debian's. Tools go to build/cross/.
source "$(dirname "${BASH_SOURCE[0]}")/../tests/cpp/steps.sh"
cross=$PWD/build/cross

python3 -m venv "$cross/tools"
source "$cross/tools/bin/activate"
pip install -q ziglang==0.17.1

# A copy, so that the rest of /usr/include stays off the search path.
cp -r --parents /usr/include/doctest /usr/lib/cmake/doctest "$cross"

# cross_options SYSTEM PROCESSOR: sets $options to what CMake needs for that target.
cross_options() {
  options=(-DCMAKE_SYSTEM_NAME="$1" -DCMAKE_SYSTEM_PROCESSOR="$2"
    -DCMAKE_CXX_COMPILER="$PWD/.ci/zig-c++" -DCMAKE_LINK_DEPENDS_USE_LINKER=OFF
    -Ddoctest_DIR="$cross/usr/lib/cmake/doctest")
}

# from_conda PLATFORM PACKAGE...: unpacks conda-forge's packages into $cross/PLATFORM.
from_conda() {
  [ -d "$cross/$1" ] || micromamba create -qy -p "$cross/$1" -c conda-forge --platform "$@"
}

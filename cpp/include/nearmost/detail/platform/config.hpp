// Checks the compiler, and keeps code that was compiled for different processors apart.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#error \
    "nearmost needs vector extensions that MSVC lacks: use clang-cl (cmake -T ClangCL) or clang++"
#elif defined(_WIN32) && defined(__AVX__) && !defined(__clang__)
#error "on Windows, GCC misaligns AVX values on the stack (GCC bug 54412): use Clang"
#elif __cplusplus < 202002L
// Unlike #error, a missing file stops the compiler, so that no other error follows this one.
#include "nearmost needs C++20: compile with -std=c++20 or later"
#endif

#include <cstdio>
#include <cstdlib>
#include <cstring>

// With NEARMOST_COMPILED, the public headers only declare their functions, and the program links
// the definitions, which are compiled once.
#ifdef NEARMOST_COMPILED
#define NEARMOST_INLINE
#else
#define NEARMOST_INLINE inline
#endif

// The instruction sets that change the layout of nearmost's or Eigen's data.
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__) && \
    defined(__AVX512VNNI__)
#define NEARMOST_AVX512 1
#define NEARMOST_TARGET nearmost_avx512
#elif defined(__AVX512F__)
#define NEARMOST_TARGET nearmost_avx512f
#elif defined(__AVX2__)
#define NEARMOST_TARGET nearmost_avx2
#elif defined(__AVX__)
#define NEARMOST_TARGET nearmost_avx
#elif defined(__ARM_FEATURE_DOTPROD)
#define NEARMOST_TARGET nearmost_dotprod
#else
#define NEARMOST_TARGET nearmost_baseline
#endif

// A linker keeps one copy of each inline function, so files for two targets must not link. Each
// file defines the same strong symbol in a COMDAT group that is named for its target: equal groups
// merge, and different ones collide. Each compiler has one way to say this that survives -flto.
#define NEARMOST_QUOTE(text) #text
#define NEARMOST_NAME(macro) NEARMOST_QUOTE(macro)
#define NEARMOST_GROUP NEARMOST_NAME(NEARMOST_TARGET)
#if defined(NEARMOST_NO_LINK_CHECK) || !defined(__ELF__)
// Only the check below remains.
#elif defined(__clang__)
extern "C" {
[[gnu::visibility("hidden")]] inline char NEARMOST_TARGET = 1;
[[gnu::visibility("hidden"), gnu::alias(NEARMOST_GROUP)]]  // NOLINTNEXTLINE(misc-*)
extern char nearmost_needs_the_same_march_in_every_file;
}
#else
asm(".ifndef " NEARMOST_GROUP "\n.pushsection .data.nearmost,\"awG\",%progbits," NEARMOST_GROUP
    ",comdat\n.weak " NEARMOST_GROUP "\n.hidden " NEARMOST_GROUP "\n" NEARMOST_GROUP
    R"(:
    .globl nearmost_needs_the_same_march_in_every_file
    .hidden nearmost_needs_the_same_march_in_every_file
    nearmost_needs_the_same_march_in_every_file: .byte 1
    .popsection
    .endif)");
#endif

namespace nearmost::detail {

/// If the dynamic loader binds nearmost's inline functions to another shared library's copies, it
/// binds this one too. So this names the target of the code that really runs.
template <class = void>
const char* loaded_target() {
  return NEARMOST_GROUP;
}

/// Stops the program as it loads, instead of running a mixture of two targets' functions.
[[gnu::constructor]] static void check_loaded_target() {
  const char* (*const volatile loaded)() = loaded_target;
  if (std::strcmp(loaded(), NEARMOST_GROUP) == 0) return;
  std::fputs("nearmost is loaded twice with different -march: use -fvisibility=hidden\n", stderr);
  std::abort();
}

}  // namespace nearmost::detail

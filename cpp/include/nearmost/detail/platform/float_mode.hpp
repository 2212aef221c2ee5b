// The processor's floating-point mode, which any library in the process can change.
#pragma once

#include <cstdint>

#include "nearmost/detail/platform/config.hpp"

namespace nearmost::detail {

/// While it lives, this thread rounds to nearest and keeps subnormals. Loading a library built with
/// -ffast-math is enough to flush them, and threads that disagree on `<` would corrupt a partition.
/// <cfenv> can do this too, but takes as long as a tree query.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    if ((before_ & controls) != standard) write((before_ & ~controls) | standard);
  }

  ~StandardFloatMode() {
    if ((before_ & controls) != standard) write(before_);
  }

  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
#if defined(__aarch64__)
  using Word = std::uint64_t;
  static constexpr Word controls = 0x03C09F07;  // of FPCR: flushing, rounding and traps
  static constexpr Word standard = 0;

  static Word read() {
    Word mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }

  static void write(Word mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  using Word = std::uint32_t;
  static constexpr Word controls = 0xFFC0;  // of MXCSR: flushing, rounding and traps
  static constexpr Word standard = 0x1F80;

  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#endif

  Word before_ = read();
};

}  // namespace nearmost::detail

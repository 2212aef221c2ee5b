// nearmost._cpu: the SIMD levels that this processor and its operating system can run.
#include <Python.h>

#include <array>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace {

#if defined(__x86_64__)
/// __builtin_cpu_supports would need a runtime library that clang-cl does not link.
const char* supported_levels() {
  struct Leaf {
    explicit Leaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  };
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  const Leaf seven(7);
  if (!has(Leaf(1).ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) ||
      !has(seven.ebx, bit_AVX2 | bit_BMI | bit_BMI2) || !has(Leaf(0x80000001).ecx, bit_LZCNT)) {
    return "baseline";
  }
  // The registers that the system saves when it switches threads.
  constexpr unsigned ymm = 0x06;
  constexpr unsigned zmm = 0xE0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (!has(saved, ymm)) return "baseline";
  const bool avx512 =
      has(saved, zmm) && has(seven.ecx, bit_AVX512VNNI | bit_AVX512VPOPCNTDQ) &&
      has(seven.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
  return avx512 ? "avx512 avx2 baseline" : "avx2 baseline";
}
#elif defined(__APPLE__)
/// Every Arm processor that runs macOS has the dot products.
const char* supported_levels() { return "dotprod"; }
#else
const char* supported_levels() {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? "dotprod neon" : "neon";
}
#endif

/// Best first, separated by spaces.
PyObject* levels(PyObject* /*module*/, PyObject* /*arguments*/) {
  return PyUnicode_FromString(supported_levels());
}

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {  // NOLINT(bugprone-reserved-identifier): Python sets the name
  static std::array<PyMethodDef, 2> methods{{{"levels", levels, METH_NOARGS, nullptr}}};
  static PyModuleDef module{
      .m_base = PyModuleDef_HEAD_INIT, .m_name = "_cpu", .m_methods = methods.data()};
  return PyModuleDef_Init(&module);
}

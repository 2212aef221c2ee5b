// nearmost._cpu: the SIMD levels that this processor and its operating system can run.
#include <Python.h>

#include <array>

namespace {

/// Best first, separated by spaces.
PyObject* levels(PyObject* /*module*/, PyObject* /*arguments*/) {
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni") &&
                      __builtin_cpu_supports("avx512vpopcntdq");
  if (!avx2) return PyUnicode_FromString("baseline");
  return PyUnicode_FromString(avx512 ? "avx512 avx2 baseline" : "avx2 baseline");
#elif defined(__aarch64__)
  return PyUnicode_FromString("neon");
#else
  return PyUnicode_FromString("baseline");
#endif
}

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {  // NOLINT(bugprone-reserved-identifier): Python sets the name
  static std::array<PyMethodDef, 2> methods{{{"levels", levels, METH_NOARGS, nullptr}}};
  static PyModuleDef module{
      .m_base = PyModuleDef_HEAD_INIT, .m_name = "_cpu", .m_methods = methods.data()};
  return PyModuleDef_Init(&module);
}

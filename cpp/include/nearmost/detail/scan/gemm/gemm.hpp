// Matrix products on the calling thread, by BLAS where that is safe and otherwise by Eigen.
//
// A BLAS has one thread count for the whole process, which a search must not change. So a product
// is split into calls that are too small for OpenBLAS to share among its own threads.
#pragma once

#ifdef NEARMOST_USE_BLAS
#include <cblas.h>
#endif

#include "nearmost/detail/core/parallel.hpp"
#include "nearmost/detail/platform/resources.hpp"

#include <Eigen/Core>

namespace nearmost::detail {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using MatrixView = Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>>;

/// Row-major values whose rows lie `stride` apart.
template <class T>
MatrixView<T> matrix_view(const T* values, std::size_t rows, std::size_t columns,
                          std::size_t stride) {
  return {const_cast<T*>(values), static_cast<Eigen::Index>(rows),
          static_cast<Eigen::Index>(columns), static_cast<Eigen::Index>(stride)};
}

/// out = a * transpose(b). Every product by Eigen goes through here, so it is compiled once.
template <class T>
[[gnu::noinline]] void eigen_gemm(const MatrixView<T>& a, const MatrixView<T>& b,
                                  MatrixView<T> out) {
  const SerialLibraries serial;
  out.noalias() = a * b.transpose();
}

/// Fortran's sgemm and dgemm. Both are null if there is no BLAS to use.
struct Blas {
  template <class T>
  using Function = void (*)(char*, char*, int*, int*, int*, T*, T*, int*, T*, int*, T*, T*, int*);

  Function<float> sgemm = nullptr;
  Function<double> dgemm = nullptr;
};

/// Returns the BLAS for work of about this many floating-point operations. Any thread may call it.
/// The Python package replaces it with a function that finds SciPy's.
inline Blas (*find_blas)(double operations) = [](double /*operations*/) -> Blas {
#ifdef NEARMOST_USE_BLAS
  const auto gemm = []<class T>(char*, char*, int* m, int* n, int* k, T* alpha, T* a, int* lda,
                                T* b, int* ldb, T* beta, T* c, int* ldc) {
    std::get<std::is_same_v<T, double>>(std::pair(&cblas_sgemm, &cblas_dgemm))(
        CblasColMajor, CblasTrans, CblasNoTrans, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c,
        *ldc);
  };
  return {gemm, gemm};
#else
  return {};
#endif
};

class Gemm {
 public:
  Gemm() = default;

  /// OpenBLAS retries for ever when it cannot map a buffer, and a forked child may have inherited
  /// its lock from a thread that no longer exists. Both cases use Eigen.
  explicit Gemm(double operations)
      : blas_(is_forked_child() || mappings_are_limited() ? Blas{} : find_blas(operations)) {}

  /// out = a * transpose(b), where each entry is a sum of products in some order.
  template <class T>
  void operator()(const MatrixView<T>& a, const MatrixView<T>& b, const MatrixView<T>& out) const {
    const auto gemm = std::get<Blas::Function<T>>(std::pair(blas_.sgemm, blas_.dgemm));
    const bool has_turn = callers.fetch_add(1) < max_callers && gemm != nullptr;
    if (has_turn) in_blocks(gemm, a, b, out);
    --callers;
    if (!has_turn) eigen_gemm(a, b, out);
  }

 private:
  /// OpenBLAS has a fixed number of buffers, and takes one under a global lock for each call.
  static constexpr int max_callers = 8;
  static inline std::atomic<int> callers{0};

  /// OpenBLAS uses one thread while m n k is at most 2^18. Of the shapes of that size, 128 x 64 x
  /// 32 was the fastest.
  template <class T>
  static void in_blocks(Blas::Function<T> gemm, const MatrixView<T>& a, const MatrixView<T>& b,
                        MatrixView<T> out) {
    const SerialLibraries serial;
    const auto up_to = [](Eigen::Index limit, Eigen::Index size) {
      return static_cast<int>(std::min(limit, size));
    };
    char forms[] = "TN";
    int strides[] = {static_cast<int>(a.outerStride()), static_cast<int>(b.outerStride()),
                     static_cast<int>(out.outerStride())};
    for (Eigen::Index i = 0; i < a.rows(); i += 128) {
      for (Eigen::Index j = 0; j < b.rows(); j += 64) {
        int m = up_to(128, a.rows() - i);
        int n = up_to(64, b.rows() - j);
        const int depth = std::min((1 << 18) / (m * n), 256);
        for (Eigen::Index c = 0; c < a.cols(); c += depth) {
          int k = up_to(depth, a.cols() - c);
          T alpha = 1;
          T beta = c == 0 ? 0 : 1;
          gemm(forms, forms + 1, &n, &m, &k, &alpha, const_cast<T*>(&b(j, c)), strides + 1,
               const_cast<T*>(&a(i, c)), strides, &beta, &out(i, j), strides + 2);
        }
      }
    }
  }

  Blas blas_;
};

}  // namespace nearmost::detail

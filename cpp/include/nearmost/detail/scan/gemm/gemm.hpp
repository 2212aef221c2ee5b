// Matrix products: by the BLAS that the program lends or links, or else by Eigen.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <type_traits>

#ifdef NEARMOST_USE_BLAS
#include <cblas.h>
#else
#include <Eigen/Core>
#endif

#include "nearmost/detail/core/parallel.hpp"

namespace nearmost::detail {

/// Fortran's sgemm and dgemm. Many threads call them at once, so each call should use one.
struct Blas {
  template <class T>
  using Product = void (*)(char*, char*, int*, int*, int*, T*, T*, int*, T*, int*, T*, T*, int*);

  Product<float> sgemm;
  Product<double> dgemm;
};

/// Asked, on the thread that began a build or search, before work of about this many floating-point
/// operations. The loan is dropped on that thread when the work ends. It may be null. Set this
/// before any search.
inline std::function<std::shared_ptr<const Blas>(double operations)> lend_blas;

class Gemm {
 public:
  explicit Gemm(double operations) : blas_(lend_blas ? lend_blas(operations) : nullptr) {}

  /// Row-major `rows` x `columns` values, `stride` apart.
  template <class T>
  struct Matrix {
    T* values;
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::size_t stride = columns;
  };

  /// out = a * transpose(b), each entry a sum of products in some order.
  template <class T>
  void operator()(Matrix<T> a, Matrix<T> b, T* out, std::size_t out_stride) const {
    int m = static_cast<int>(a.rows);
    int n = static_cast<int>(b.rows);
    int depth = static_cast<int>(a.columns);
    int strides[] = {static_cast<int>(a.stride), static_cast<int>(b.stride),
                     static_cast<int>(out_stride)};
    const auto pick = []([[maybe_unused]] auto single, [[maybe_unused]] auto twice) {
      if constexpr (std::is_same_v<T, float>) {
        return single;
      } else {
        return twice;
      }
    };
    if (blas_) {
      char forms[] = "TN";
      T factors[] = {1, 0};
      pick(blas_->sgemm, blas_->dgemm)(forms, forms + 1, &n, &m, &depth, factors, b.values,
                                       strides + 1, a.values, strides, factors + 1, out,
                                       strides + 2);
      return;
    }
    const SerialLibraries serial;
#ifdef NEARMOST_USE_BLAS
    pick(cblas_sgemm, cblas_dgemm)(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, depth, 1,
                                   a.values, strides[0], b.values, strides[1], 0, out, strides[2]);
#else
    using View = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>, 0,
                            Eigen::OuterStride<> >;
    View(out, m, n, strides[2]).noalias() =
        View(a.values, m, depth, strides[0]) * View(b.values, n, depth, strides[1]).transpose();
#endif
  }

 private:
  std::shared_ptr<const Blas> blas_;
};

}  // namespace nearmost::detail

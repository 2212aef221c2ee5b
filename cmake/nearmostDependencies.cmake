# Both the source tree and the installed package include this, so the project that uses nearmost
# makes these choices, not whoever installed it.
option(NEARMOST_USE_OPENMP "Use several threads, if the compiler has OpenMP" ON)
option(NEARMOST_USE_BLAS "Multiply matrices with the system's CBLAS instead of Eigen" OFF)

function(nearmost_link_dependencies target)
  find_package(Eigen3 REQUIRED NO_MODULE)
  find_package(Threads REQUIRED)
  set(libraries Eigen3::Eigen Threads::Threads)
  if(NEARMOST_USE_OPENMP)
    if(APPLE)
      # Apple's Clang has no OpenMP runtime, and Homebrew keeps its own off the search path.
      list(APPEND CMAKE_PREFIX_PATH
        $ENV{CONDA_PREFIX} $ENV{HOMEBREW_PREFIX}/opt/libomp
        /opt/homebrew/opt/libomp /usr/local/opt/libomp)
    endif()
    find_package(OpenMP COMPONENTS CXX)
    if(NOT TARGET OpenMP::OpenMP_CXX)
      message(WARNING "OpenMP was not found, so nearmost will use ONE THREAD. Install libomp "
        "(brew install libomp, conda install llvm-openmp, or apt install libomp-dev), or set "
        "NEARMOST_USE_OPENMP=OFF to accept this.")
    endif()
    list(APPEND libraries $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  endif()
  if(NEARMOST_USE_BLAS)
    find_package(BLAS REQUIRED)
    find_path(NEARMOST_CBLAS_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
    list(APPEND libraries BLAS::BLAS)
    target_include_directories(${target} SYSTEM INTERFACE $<BUILD_INTERFACE:${NEARMOST_CBLAS_DIR}>)
    target_compile_definitions(${target} INTERFACE $<BUILD_INTERFACE:NEARMOST_USE_BLAS>)
  endif()
  target_link_libraries(${target} INTERFACE "$<BUILD_INTERFACE:${libraries}>")
endfunction()

# nearmost::compiled builds the definitions once, and only if something links it.
function(nearmost_add_compiled_library)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/nearmost_compiled.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <nearmost/implementation.hpp>\n")
  add_library(nearmost_compiled STATIC EXCLUDE_FROM_ALL ${source})
  add_library(nearmost::compiled ALIAS nearmost_compiled)
  set_target_properties(nearmost_compiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(nearmost_compiled PUBLIC NEARMOST_COMPILED)
  target_link_libraries(nearmost_compiled PUBLIC nearmost::nearmost)
endfunction()

# The C++ tests: a project of their own, which gets nearmost through add_subdirectory.
cmake_minimum_required(VERSION 3.21)
project(nearmost_tests LANGUAGES CXX)

add_subdirectory(../.. nearmost)
find_package(doctest REQUIRED)
enable_testing()
add_compile_options(-Wall -Wextra -Wconversion -Werror)
link_libraries(nearmost::nearmost)

# One translation unit, so that the library is compiled once.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit ${unit_sources})
set_target_properties(unit PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(unit PRIVATE doctest::doctest)
# Before Eigen, whichever file comes first, so that GCC 12.2's AVX-512 intrinsics stay quiet.
target_compile_options(unit PRIVATE -include nearmost/detail/simd/vectors.hpp)

add_executable(differential differential/main.cpp)
add_executable(byte_kernel EXCLUDE_FROM_ALL byte_kernel.cpp)
if(WIN32)
  add_library(after_windows_h OBJECT after_windows_h.cpp)
endif()

# Each header alone, apart from those of one system.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${nearmost_SOURCE_DIR}/cpp/include/*.hpp)
list(FILTER headers EXCLUDE REGEX "/detail/platform/.+/")
add_library(headers OBJECT EXCLUDE_FROM_ALL)
target_precompile_headers(headers PRIVATE <Eigen/Core>)  # so that it is parsed once
foreach(header IN LISTS headers)
  cmake_path(RELATIVE_PATH header BASE_DIRECTORY ${nearmost_SOURCE_DIR}/cpp/include)
  file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(headers PRIVATE ${PROJECT_BINARY_DIR}/alone/${header}.cpp)
endforeach()

# A test that passes when compiling `source` with `flags` stops with `message`.
function(expect_refusal name source flags message)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "${source}\n")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/${name}.cpp)
  target_compile_options(${name} PRIVATE -Wfatal-errors ${flags})
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} --build . --target ${name})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${message}" RUN_SERIAL ON)
endfunction()

set(tree "#include <nearmost/kd_tree.hpp>")
set(ieee "nearmost needs IEEE arithmetic")
expect_refusal(fast_math ${tree} -ffast-math ${ieee})
expect_refusal(finite_math ${tree} -ffinite-math-only ${ieee})
expect_refusal(reciprocal_math ${tree} -freciprocal-math ${ieee})
expect_refusal(associative_math ${tree}
  "-fassociative-math;-fno-signed-zeros;-fno-trapping-math" ${ieee})
expect_refusal(columns_as_points
  "${tree}\nconst nearmost::KdTree tree{Eigen::Matrix3Xd(3, 9)};" "" "pass points.transpose")

# A test that passes when compiling `source` with `flags` gives `message` as its only error.
function(expect_one_error name source flags message)
  expect_refusal(${name} "${source}" "${flags};-Wno-fatal-errors" "${message}")
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "error: .*error: ")
endfunction()

set(accepted "nearmost takes points as")
expect_one_error(nested_vectors
  "${tree}\nconst nearmost::KdTree tree{std::vector<std::vector<double>>{}};" "" ${accepted})
expect_one_error(complex_values
  "${tree}\nconst nearmost::KdTree tree{Eigen::MatrixXcd(9, 3)};" "" ${accepted})
expect_one_error(flat_query
  "${tree}\nvoid f(nearmost::KdTree t) { t.query(std::vector{1.0, 2.0}, 1); }" "" ${accepted})
expect_one_error(msvc
  "#include <nearmost/detail/platform/config.hpp>" "-D_MSC_VER=1940;-U__clang__" "use clang-cl")
file(GLOB public_headers ${nearmost_SOURCE_DIR}/cpp/include/nearmost/*.hpp)
foreach(header IN LISTS public_headers)
  cmake_path(GET header STEM name)
  expect_one_error(cxx17_${name} "#include <${header}>" -std=c++17 "nearmost needs C..20")
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_test(NAME mixed_levels COMMAND ${PROJECT_SOURCE_DIR}/mixed_levels ${CMAKE_CXX_COMPILER})
endif()

# One module for each C++ contender, all with the same flags. `python -m bench run cpp` builds them.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(nearmost_bench LANGUAGES CXX)

add_subdirectory(../.. nearmost)
get_directory_property(nearmost_VERSION DIRECTORY ../.. DEFINITION nearmost_VERSION)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(nanoflann QUIET)

function(add_contender name)
  add_library(${name}_module MODULE ${name}.cpp)
  set_target_properties(${name}_module PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(${name}_module PRIVATE cxx_std_20)
  target_compile_options(${name}_module PRIVATE -march=native)
  target_compile_definitions(${name}_module PRIVATE VERSION="${${name}_VERSION}")
  target_link_libraries(${name}_module PRIVATE ${name}::${name} OpenMP::OpenMP_CXX)
endfunction()

add_contender(nearmost)
if(nanoflann_FOUND)
  add_contender(nanoflann)
endif()

foreach(program costs critical_path)
  add_executable(${program} EXCLUDE_FROM_ALL ${program}.cpp)
  target_compile_options(${program} PRIVATE -march=native -ffp-contract=fast -fno-math-errno)
  target_link_libraries(${program} PRIVATE nearmost::nearmost OpenMP::OpenMP_CXX)
endforeach()
target_link_options(critical_path PRIVATE LINKER:--wrap=GOMP_parallel)

cmake_minimum_required(VERSION 3.21)
project(nearmost VERSION 0.1.0 LANGUAGES CXX)

if(SKBUILD)
  include(cpp/bindings/PipEigen.cmake)
endif()
include(cmake/nearmostDependencies.cmake)

add_library(nearmost INTERFACE)
add_library(nearmost::nearmost ALIAS nearmost)
target_compile_features(nearmost INTERFACE cxx_std_20)
target_include_directories(nearmost INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
nearmost_link_dependencies(nearmost)

if(SKBUILD)
  add_subdirectory(cpp/bindings)
elseif(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

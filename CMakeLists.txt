cmake_minimum_required(VERSION 3.21)
project(nearmost VERSION 0.1.0 LANGUAGES CXX)

if(SKBUILD)
  include(cpp/bindings/PipEigen.cmake)
endif()
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(OpenMP COMPONENTS CXX)

add_library(nearmost INTERFACE)
add_library(nearmost::nearmost ALIAS nearmost)
target_compile_features(nearmost INTERFACE cxx_std_20)
target_include_directories(nearmost INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
target_link_libraries(nearmost INTERFACE Eigen3::Eigen $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

if(SKBUILD)
  add_subdirectory(cpp/bindings)
endif()

cmake_minimum_required(VERSION 3.21)
project(nearmost_examples LANGUAGES CXX)

find_package(nearmost 0.2 REQUIRED)

enable_testing()
foreach(example searches custom_metric icp)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE nearmost::compiled)  # or nearmost::nearmost
  add_test(NAME ${example} COMMAND ${example})
endforeach()

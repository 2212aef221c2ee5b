# A project that gets nearmost through FetchContent, and includes it in two source files.
cmake_minimum_required(VERSION 3.21)
project(fetched LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(nearmost SOURCE_DIR ${CMAKE_CURRENT_LIST_DIR}/../../..)
FetchContent_MakeAvailable(nearmost)

add_executable(allocations allocations.cpp counted_new.cpp)
target_link_libraries(allocations PRIVATE nearmost::nearmost)

enable_testing()
add_test(NAME allocations COMMAND allocations)

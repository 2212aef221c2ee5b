# One extension module for each SIMD level. In a single binary, the linker could keep the wrong
# level's copy of an inline function. cpu/levels.cpp tells Python which ones it may load.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(pybind11 CONFIG REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels avx512 avx2 baseline)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(all_levels neon)
else()
  set(all_levels baseline)
endif()
set(NEARMOST_LEVELS "${all_levels}" CACHE STRING "The SIMD levels to build")
set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4 -mavx512vnni -mavx512vpopcntdq -mprefer-vector-width=512)

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# pybind11 takes longer to compile than any one binding file, so those files form one unit.
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
file(GLOB native CONFIGURE_DEPENDS native/*.cpp)
set_source_files_properties(${native} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

foreach(level IN LISTS NEARMOST_LEVELS)
  set(module _core_${level})
  Python_add_library(${module} MODULE WITH_SOABI ${native} ${bindings})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${module} PRIVATE nearmost::nearmost pybind11::headers Python::NumPy)
  target_compile_options(${module} PRIVATE ${flags_${level}} -ffp-contract=fast -fno-math-errno)
  target_compile_definitions(${module} PRIVATE NEARMOST_MODULE=${module})
  install(TARGETS ${module} DESTINATION nearmost COMPONENT extension)
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpu/levels.cpp)
install(TARGETS _cpu DESTINATION nearmost COMPONENT extension)
install(DIRECTORY ../include DESTINATION nearmost)

# One extension module for each SIMD level. In a single binary, the linker could keep the wrong
# level's copy of an inline function. cpu/levels.cpp tells Python which ones it may load.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(pybind11 CONFIG REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels avx512 avx2 baseline)
elseif(APPLE)
  set(all_levels dotprod)  # which Apple's compiler assumes
else()
  set(all_levels dotprod neon)
  set(flags_dotprod -march=armv8.2-a+dotprod)
endif()
set(NEARMOST_LEVELS "${all_levels}" CACHE STRING "The SIMD levels to build")
set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4 -mavx512vnni -mavx512vpopcntdq -mprefer-vector-width=512)
if(MINGW)
  # Eigen 3.4 takes Clang for an old GCC there, and its workaround does not compile for AVX-512.
  list(APPEND flags_avx512 -U__GXX_ABI_VERSION -D__GXX_ABI_VERSION=1004)
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(APPLE)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # conda's libomp is found only through an rpath
endif()

# pybind11 takes longer to compile than any one binding file, so those files form one unit.
file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
file(GLOB native CONFIGURE_DEPENDS native/*.cpp)
set_source_files_properties(${native} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

foreach(level IN LISTS NEARMOST_LEVELS)
  set(module _core_${level})
  Python_add_library(${module} MODULE WITH_SOABI ${native} ${bindings})
  set_target_properties(${module} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(${module} PRIVATE nearmost::nearmost pybind11::headers Python::NumPy)
  set(flags ${flags_${level}} -ffp-contract=fast -fno-math-errno)
  if(MSVC)
    list(TRANSFORM flags PREPEND /clang:)
  endif()
  target_compile_options(${module} PRIVATE ${flags})
  target_compile_definitions(${module} PRIVATE
    NEARMOST_MODULE=${module} $<$<BOOL:${NEARMOST_USE_OPENMP}>:NEARMOST_WANTS_OPENMP>)
  install(TARGETS ${module} DESTINATION nearmost COMPONENT extension)
endforeach()

Python_add_library(_cpu MODULE WITH_SOABI cpu/levels.cpp)
install(TARGETS _cpu DESTINATION nearmost COMPONENT extension)
install(DIRECTORY ../include DESTINATION nearmost)

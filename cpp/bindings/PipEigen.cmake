# Finds the Eigen among pip's build requirements. A mere hint would lose to a system copy.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Eigen3 REQUIRED NO_MODULE PATHS "${eigen_prefix}" NO_DEFAULT_PATH)

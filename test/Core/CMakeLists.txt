# GoogleTest's sources come in the wheel ros-gtest-vendor, so that the tests need no system package.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import sysconfig; print(sysconfig.get_path('data'), end='')"
  OUTPUT_VARIABLE PYTHON_DATA COMMAND_ERROR_IS_FATAL ANY)
find_package(gtest_vendor CONFIG REQUIRED PATHS "${PYTHON_DATA}" NO_DEFAULT_PATH)

add_library(GoogleTest STATIC "${gtest_vendor_BASE_DIR}/src/gtest-all.cc" "${gtest_vendor_BASE_DIR}/src/gtest_main.cc")
target_include_directories(GoogleTest SYSTEM PUBLIC "${gtest_vendor_BASE_DIR}/include" PRIVATE "${gtest_vendor_BASE_DIR}")
# Optimising it would triple the time of its build.
target_compile_options(GoogleTest PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(core-tests ${sources})
set_target_properties(core-tests PROPERTIES UNITY_BUILD ON)
target_link_libraries(core-tests PRIVATE Core GoogleTest)

cmake_minimum_required(VERSION 3.21)
project(torch_mlir_layout LANGUAGES CXX)

option(TORCH_LAYOUT_TESTS "Build the C++ unit tests" OFF)
option(TORCH_LAYOUT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# -O3 doubles the build time of `pip install` and gains nothing.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

if(TORCH_LAYOUT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "lib/${name}/*.cpp")
  add_library(${name} STATIC ${sources})
  # Most of a file's time goes into the standard headers, so a layer is compiled as a few large files.
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  target_include_directories(${name} PUBLIC include)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_layer(Core)
add_layer(MLIR ${CMAKE_DL_LIBS})
add_layer(Target Core)
add_layer(Torch Target MLIR)
add_layer(Layout Torch)
add_layer(Legalize Layout)
add_layer(Spellings Layout)
add_layer(Passes Legalize Spellings)

# It links no MLIR: the C API is looked up in each host, when that is first used.
file(GLOB bindings CONFIGURE_DEPENDS python/bindings/*.cpp)
nanobind_add_module(_native NB_DOMAIN torch_mlir_layout NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_native PRIVATE Passes)
install(TARGETS _native LIBRARY DESTINATION torch_mlir_layout)

if(TORCH_LAYOUT_TESTS)
  add_subdirectory(test/Core)
endif()

find_package(GTest CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(core-tests ${sources})
set_target_properties(core-tests PROPERTIES UNITY_BUILD ON)
target_link_libraries(core-tests PRIVATE Core GTest::gtest_main)
# conda-forge's build needs the newer libstdc++ that lies beside it, which is found at run time.
target_link_options(core-tests PRIVATE LINKER:--allow-shlib-undefined)

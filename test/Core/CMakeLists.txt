file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(core-tests ${sources})
target_link_libraries(core-tests PRIVATE Core)

find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(harker_tests ${test_sources})
add_dependencies(harker_tests harker)
target_include_directories(harker_tests PRIVATE .)
target_compile_options(harker_tests PRIVATE -O1)
target_link_libraries(harker_tests PRIVATE harker_core GTest::gmock_main)
set_source_files_properties(support/files.cpp PROPERTIES COMPILE_DEFINITIONS
  "HARKER_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";HARKER_PROGRAM=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/harker\"")
gtest_discover_tests(harker_tests DISCOVERY_MODE PRE_TEST)

cmake_minimum_required(VERSION 3.18...3.31)
project(gpuwhy LANGUAGES CXX)

option(GPUWHY_STRICT "Treat compiler warnings as errors" OFF)
set(GPUWHY_TEST_OUTPUT "" CACHE PATH "Where to put the fake CUPTI that the tests drive the recorder with")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

function(gpuwhy_warnings target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${GPUWHY_STRICT}>:-Werror>)
  endif()
endfunction()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  native/core/json_elements.cpp native/core/module.cpp
  native/core/schedule.cpp native/core/share.cpp native/core/sequences.cpp)
gpuwhy_warnings(_core)
install(TARGETS _core LIBRARY DESTINATION gpuwhy)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import nvidia; print(*(p + '/cu13/include' for p in nvidia.__path__), sep=';')"
    OUTPUT_VARIABLE wheel_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
  # Not cached: pip builds in a new temporary environment every time.
  unset(CUPTI_HEADERS CACHE)
  find_path(CUPTI_HEADERS cupti.h PATHS ${wheel_includes} NO_DEFAULT_PATH REQUIRED)
  find_package(Threads REQUIRED)

  add_library(gpuwhy_recorder MODULE
    native/recorder/activities.cpp native/recorder/callbacks.cpp native/recorder/cupti_library.cpp
    native/recorder/injection.cpp native/recorder/modules.cpp native/recorder/nvtx.cpp native/recorder/spool.cpp
    native/recorder/tracing.cpp)
  target_include_directories(gpuwhy_recorder SYSTEM PRIVATE "${CUPTI_HEADERS}")
  target_link_libraries(gpuwhy_recorder PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  # The recorder enters programs that bring their own C++ runtime, and its thread outlives any dlclose.
  target_link_options(gpuwhy_recorder PRIVATE -static-libstdc++ -Wl,-z,nodelete -Wl,--no-undefined
    "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/recorder/exports.map")
  gpuwhy_warnings(gpuwhy_recorder)
  install(TARGETS gpuwhy_recorder LIBRARY DESTINATION gpuwhy)

  if(GPUWHY_TEST_OUTPUT)
    add_library(fake_cupti MODULE tests/recorder/fake_cupti.cpp)
    target_include_directories(fake_cupti SYSTEM PRIVATE "${CUPTI_HEADERS}")
    target_link_libraries(fake_cupti PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(fake_cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${GPUWHY_TEST_OUTPUT}")
    gpuwhy_warnings(fake_cupti)
  endif()
endif()

cmake_minimum_required(VERSION 3.18...3.31)
project(gpuwhy LANGUAGES CXX)

option(GPUWHY_STRICT "Treat compiler warnings as errors" OFF)
set(GPUWHY_TEST_OUTPUT "" CACHE PATH "Where to put the fake CUPTI that the tests drive the recorder with")
set(GPUWHY_SANITIZERS "" CACHE STRING "Also put there a recorder and a fake built with each of these")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

function(gpuwhy_warnings target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${GPUWHY_STRICT}>:-Werror>)
  endif()
endfunction()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  native/core/column_bindings.cpp native/core/columns.cpp native/core/heap.cpp native/core/json_elements.cpp
  native/core/module.cpp native/core/schedule.cpp native/core/sequences.cpp native/core/share.cpp
  native/core/sqlite_table.cpp native/core/sweep.cpp)
target_link_libraries(_core PRIVATE Threads::Threads)
gpuwhy_warnings(_core)
install(TARGETS _core LIBRARY DESTINATION gpuwhy)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import nvidia; print(*(p + '/cu13/include' for p in nvidia.__path__), sep=';')"
    OUTPUT_VARIABLE wheel_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
  # Not cached: pip builds in a new temporary environment every time.
  unset(CUPTI_HEADERS CACHE)
  find_path(CUPTI_HEADERS cupti.h PATHS ${wheel_includes} NO_DEFAULT_PATH REQUIRED)

  file(GLOB recorder_parts CONFIGURE_DEPENDS native/recorder/*.cpp)

  function(gpuwhy_cuda_library target)
    add_library(${target} MODULE ${ARGN})
    target_include_directories(${target} SYSTEM PRIVATE "${CUPTI_HEADERS}")
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(${target} PRIVATE -Wl,-z,nodelete)  # the recorder's thread outlives any dlclose
    gpuwhy_warnings(${target})
  endfunction()

  gpuwhy_cuda_library(gpuwhy_recorder ${recorder_parts})
  # The recorder enters programs that bring their own C++ runtime.
  target_link_options(gpuwhy_recorder PRIVATE -static-libstdc++ -Wl,--no-undefined
    "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/recorder/exports.map")
  install(TARGETS gpuwhy_recorder LIBRARY DESTINATION gpuwhy)

  if(GPUWHY_TEST_OUTPUT)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${GPUWHY_TEST_OUTPUT}")
    gpuwhy_cuda_library(fake_cupti tests/recorder/fake_cupti.cpp tests/recorder/fake_cuda.cpp)
    foreach(sanitizer IN LISTS GPUWHY_SANITIZERS)
      gpuwhy_cuda_library(recorder_${sanitizer} ${recorder_parts})
      gpuwhy_cuda_library(fake_cupti_${sanitizer} tests/recorder/fake_cupti.cpp tests/recorder/fake_cuda.cpp)
      foreach(target recorder_${sanitizer} fake_cupti_${sanitizer})
        target_compile_options(${target} PRIVATE -fsanitize=${sanitizer} -O1 -g)
        target_link_options(${target} PRIVATE -fsanitize=${sanitizer})
      endforeach()
    endforeach()
  endif()
endif()

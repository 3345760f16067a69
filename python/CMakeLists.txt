# The package `ckc`: importable from python/ in the build folder, or, under
# scikit-build-core, installed into a wheel with the tools and their libraries.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

set(package "${CMAKE_CURRENT_BINARY_DIR}/ckc")
# In nanobind's split mode the module uses only the stable ABI of Python 3.10, and a
# back end holds what depends on Python's version. The wheel gets that from PyPI. The
# build folder has its own, so that it needs no more packages.
if(SKBUILD)
  set(backend nanobind_backend)
else()
  set(backend ckc._nanobind)
endif()
nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE BACKEND_MODULE ${backend}
                    native/CallTable.cpp native/Executable.cpp native/HostArrays.cpp
                    native/Module.cpp)
target_include_directories(_native PRIVATE "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}")
target_link_libraries(_native PRIVATE ckc-core)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")

file(MAKE_DIRECTORY "${package}")
# Python would prefer a module that an earlier build made for its very version.
file(REMOVE "${package}/_native.${Python_SOABI}.so")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ckc"
     ckc/*.py ckc/*.pyi ckc/py.typed)
foreach(name IN LISTS sources)
  set(link "${package}/${name}")
  cmake_path(GET link PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  file(RELATIVE_PATH relative "${folder}" "${CMAKE_CURRENT_SOURCE_DIR}/ckc/${name}")
  file(CREATE_LINK "${relative}" "${link}" SYMBOLIC)
endforeach()

if(SKBUILD)
  include(Wheel.cmake)
else()
  nanobind_add_backend(_nanobind NB_SUPPRESS_WARNINGS NOMINSIZE)
  set_target_properties(_nanobind PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${package}")
  add_dependencies(_native _nanobind)
endif()

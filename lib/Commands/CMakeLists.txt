ckc_add_library(CKCCompat
  SOURCES Compat/ConvDriver.cpp Compat/ExampleFlags.cpp Compat/Fmha.cpp
          Compat/MIOpenDriver.cpp Compat/Norms.cpp
          Compat/Profiler.cpp Compat/Translate.cpp
  LINK CKCProblems)

ckc_add_library(CKCOptCommand MLIR SOURCES OptCommand.cpp LINK CKCDriver)

ckc_add_library(CKCCommands
  SOURCES CompileCommand.cpp TuneCommand.cpp Run/CycleReport.cpp
          Run/ListHazards.cpp Run/Report.cpp
          Run/Run.cpp Run/RunAs.cpp Run/RunOptions.cpp Sweep/BundleSweep.cpp
          Sweep/Proposed.cpp Sweep/Sweep.cpp Warnings.cpp
  LINK CKCCLibrary CKCCompat CKCVerify)

include(CKCCore)

ckc_add_shared_library(ckc EXPORTS "ckc_*"
  SOURCES CApi.cpp
  LINK ckc-core)
set_target_properties(ckc PROPERTIES INSTALL_RPATH "$ORIGIN")
target_include_directories(ckc INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")

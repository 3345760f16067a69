ckc_add_tool(ck-run SOURCES ck-run.cpp LINK ckc-core)

# ck-run takes the command line of the program that it is called as.
foreach(name MIOpenDriver ckProfiler conv_driver_v2 conv_driver_v2_olc tile_example_fmha_fwd
             tile_example_fmha_bwd tile_example_layernorm2d_fwd tile_example_rmsnorm2d_fwd)
  set(link "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name}")
  add_custom_command(TARGET ck-run POST_BUILD BYPRODUCTS "${link}"
                     COMMAND "${CMAKE_COMMAND}" -E create_symlink ck-run "${link}")
  install(FILES "${link}" TYPE BIN)
endforeach()

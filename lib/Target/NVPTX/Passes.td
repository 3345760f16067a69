//===- Passes.td - The passes for NVIDIA's chips -----------*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def SpecializeWavesPass : Pass<"tile-specialize-waves", "::ckc::tile::FuncOp"> {
  let summary = "Give the loads of `wgmma` dots to a producer warpgroup";
  let description = [{
    An operand that can go straight from global memory to LDS passes through a
    queue, which a `tile.producer` fills. With `cluster=2`, the operands that two
    neighbouring workgroups have in common are loaded once for both.
  }];
}

def StartDotsPass : Pass<"tile-start-dots", "::ckc::tile::FuncOp"> {
  let summary = "Split each `wgmma` dot into its start and a wait";
  let description = [{
    In a loop that only accumulates from queues, the wait and the release of the
    operands fall in the next iteration, so the tensor cores stay busy.
  }];
}

def StageStoresPass : Pass<"tile-stage-stores", "::ckc::tile::FuncOp"> {
  let summary = "Leave the stores of a persistent kernel to TMA";
  let description = [{
    A store of 16-bit or 32-bit results to a strided array becomes a `tile.bulk_store`,
    through whatever LDS allocation has left over.
  }];
}

def LowerMmaSyncPass : Pass<"tile-lower-mma-sync", "::mlir::ModuleOp"> {
  let summary = "Lower `tile.mma sync` to NVIDIA's `mma.sync`";
  let dependentDialects = ["::mlir::LLVM::LLVMDialect",
                           "::mlir::NVVM::NVVMDialect"];
}

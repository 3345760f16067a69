// RUN: ck-opt %s --tile-lower-mma-sync --verify-diagnostics

llvm.func @not_a_type_of_tensor_cores(%a: vector<4xi32>, %b: vector<2xi32>, %c: vector<4xf32>) {
  // expected-error @below {{mma.sync takes f16, bf16, f32 or i8, not 'f8E5M2'}}
  %0 = tile.mma sync [16, 8, 32] %a as f8E5M2, %b as f8E5M2, %c : vector<4xi32>, vector<2xi32> -> vector<4xf32>
  llvm.return
}

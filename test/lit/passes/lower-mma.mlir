// Each pass takes its own kind of instruction, and leaves the others.
// RUN: ck-opt %s --tile-lower-xdlops | FileCheck %s --check-prefixes=XDLOPS,KEEP-WMMA,KEEP-DLOPS
// RUN: ck-opt %s --tile-lower-wmma | FileCheck %s --check-prefixes=KEEP-XDLOPS,WMMA,KEEP-DLOPS
// RUN: ck-opt %s --tile-lower-dlops | FileCheck %s --check-prefixes=KEEP-XDLOPS,KEEP-WMMA,DLOPS

// XDLOPS-LABEL:        llvm.func @xdlops
// XDLOPS-NEXT:           amdgpu.mfma 16x16x4 {{.*}} : f32, f32, vector<4xf32>
// XDLOPS:                amdgpu.mfma 16x16x16 {{.*}} : vector<4xbf16>, vector<4xbf16>, vector<4xf32>
// XDLOPS:                amdgpu.mfma 16x16x32 {{.*}} : vector<8xf8E4M3FNUZ>, vector<8xf8E5M2FNUZ>, vector<4xf32>
// XDLOPS-NEXT:           llvm.return
// KEEP-XDLOPS-COUNT-3:   tile.mma xdlops
llvm.func @xdlops(%x: f32, %bits: vector<2xi32>, %c: vector<4xf32>) {
  %0 = tile.mma xdlops [16, 16, 4] %x as f32, %x as f32, %c : f32, f32 -> vector<4xf32>
  %1 = tile.mma xdlops [16, 16, 16] %bits as bf16, %bits as bf16, %c : vector<2xi32>, vector<2xi32> -> vector<4xf32>
  %2 = tile.mma xdlops [16, 16, 32] %bits as f8E4M3FNUZ, %bits as f8E5M2FNUZ, %c
      : vector<2xi32>, vector<2xi32> -> vector<4xf32>
  llvm.return
}

// XDLOPS-LABEL:        llvm.func @xf32
// XDLOPS:                amdgpu.mfma 16x16x8 {{.*}} {reducePrecision} {{.*}} : vector<2xf32>, vector<2xf32>, vector<4xf32>
llvm.func @xf32(%bits: vector<2xi32>, %c: vector<4xf32>) {
  %0 = tile.mma xdlops [16, 16, 8] %bits as f32, %bits as f32, %c : vector<2xi32>, vector<2xi32> -> vector<4xf32>
  llvm.return
}

// WMMA-LABEL:          llvm.func @wmma
// WMMA:                  amdgpu.wmma 16x16x16 {{.*}} : vector<8xf16>, vector<8xf16>, vector<8xf32>
// WMMA-NOT:              {{unsigned|clamp|tile.mma}}
// WMMA:                  : vector<16xi8>, vector<16xi8>, vector<8xi32>
// WMMA-NEXT:             llvm.return
// KEEP-WMMA-COUNT-2:     tile.mma wmma
llvm.func @wmma(%bits: vector<4xi32>, %c: vector<8xf32>, %i: vector<8xi32>) {
  %0 = tile.mma wmma [16, 16, 16] %bits as f16, %bits as f16, %c : vector<4xi32>, vector<4xi32> -> vector<8xf32>
  %1 = tile.mma wmma [16, 16, 16] %bits as i8, %bits as i8, %i : vector<4xi32>, vector<4xi32> -> vector<8xi32>
  llvm.return
}

// DLOPS-LABEL:         llvm.func @dlops
// DLOPS-NEXT:            math.fma
// DLOPS-NEXT:            arith.muli
// DLOPS-NEXT:            arith.addi
// DLOPS:                 "llvm.amdgcn.fdot2"({{.*}}, %false{{.*}}) : (vector<2xf16>, vector<2xf16>, f32, i1) -> f32
// DLOPS:                 "llvm.amdgcn.sdot4"({{.*}}, %false{{.*}}) : (i32, i32, i32, i1) -> i32
// DLOPS-NEXT:            llvm.return
// KEEP-DLOPS-COUNT-4:    tile.mma dlops
llvm.func @dlops(%x: f32, %i: i32) {
  %0 = tile.mma dlops [1, 1, 1] %x as f32, %x as f32, %x : f32, f32 -> f32
  %1 = tile.mma dlops [1, 1, 1] %i as i32, %i as i32, %i : i32, i32 -> i32
  %2 = tile.mma dlops [1, 1, 2] %i as f16, %i as f16, %x : i32, i32 -> f32
  %3 = tile.mma dlops [1, 1, 4] %i as i8, %i as i8, %i : i32, i32 -> i32
  llvm.return
}

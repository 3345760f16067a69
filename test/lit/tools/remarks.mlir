// A pass that leaves an optimization out says why, and the report shows it.
// RUN: rm -rf %t && split-file %s %t
// DEFINE: %{report} = ck-compile --no-cache --report
// DEFINE: %{check} = FileCheck %s --implicit-check-not=remark --check-prefix

// RUN: %{report} %t/stores.mlir --target gfx942 | %{check}=STORES
// STORES: remark: line 8: no pipelining: no operand of the loop's dots can be loaded an iteration ahead

// ck-opt prints remarks only on request.
// DEFINE: %{opt} = ck-opt %t/stores.mlir --ck-pipeline=target=gfx942 -o %t/out
// RUN: %{opt} --remarks-filter-missed=ckc 2>&1 | FileCheck %s --check-prefix=OPT
// RUN: %{opt} 2>&1 | count 0
// OPT: stores.mlir:8:{{[0-9]+}}: remark: [Missed] pipelining | Category:ckc | Reason="no operand

// DEFINE: %{tile} = block_m=128,block_n=128,block_k=64,splits=1
// DEFINE: %{gemm} = %{report} gemm --m 256 --n 256

// RUN: %{gemm} --k 512 --target gfx950 --schedule %{tile},stages=3,slots=2 | %{check}=NONE
// RUN: %{gemm} --k 512 --target sm_90a --schedule %{tile},instruction=wgmma | %{check}=NONE
// NONE: kernel gemm

// RUN: %{gemm} --k 511 --target gfx950 --schedule %{tile},stages=3,slots=2 | %{check}=DIRECT
// DIRECT: remark: no direct load to LDS: the operand does not lie in aligned runs of 16 bytes

// RUN: %{report} %t/views.mlir --target sm_90a --schedule waves=4,instruction=wgmma,stages=2,slots=1 | %{check}=VIEWS
// VIEWS: remark: line 12: no TMA load: the view is not an aligned, strided array, so the producer uses cp.async
// VIEWS: remark: line 13: no load by the producer warpgroup: the operand does not lie in aligned runs of 16 bytes
// VIEWS: remark: line 11: no overlap of dots between iterations:
// VIEWS: remark: line 17: no TMA store: {{.*}} the launch has an ordered atomic

// RUN: %{report} %t/small.mlir --target gfx942 --schedule waves=8,overlap=pingpong | %{check}=SMALL
// SMALL: remark: line 7: no instruction 16x16x16: the dot's sizes or schedule do not suit it, so the dot uses dot
// SMALL: remark: line 4: no ping-pong: the launch has no loop with a dot

//--- stores.mlir
!v = !tile.view<256x256xf32>
!t = tensor<64x64xf32>
tile.func @stores(%x: !tile.ptr<f32>, %n: index) {
  %v = tile.view %x sizes [256, 256] : !v
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.launch () in () {
    scf.for %k = %c0 to %n step %c64 {
      %a = tile.load %v[%c0, %k] : !v -> !t
      %d = tile.dot %a, %a, %a : !t, !t -> !t
      tile.store %d, %v[%k, %c0] : !t, !v
    }
  }
}

//--- views.mlir
!v = !tile.view<256x256xf16>
tile.func @views(%x: !tile.ptr<f16>, %z: !tile.ptr<f16>, %y: !tile.ptr<f32>, %flag: !tile.ptr<i32>, %n: index) {
  %narrow = tile.view %x sizes [256, 240] : !tile.view<256x240xf16>
  %padded = tile.pad %narrow dim 1 by [8, 8] : !tile.view<256x240xf16> -> !v
  %odd = tile.view %z sizes [256, 256] strides [257, 1] : !v
  %out = tile.view %y sizes [64, 64] : !tile.view<64x64xf32>
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.launch () in () {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %result = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> tensor<64x64xf32> {
      %a = tile.load %padded[%c0, %k] : !v -> tensor<64x64xf16>
      %b = tile.load %odd[%k, %c0] : !v -> tensor<64x64xf16>
      %d = tile.dot %a, %b, %acc : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
      scf.yield %d : tensor<64x64xf32>
    }
    tile.store %result, %out[%c0, %c0] : tensor<64x64xf32>, !tile.view<64x64xf32>
    %flags = tile.view %flag sizes [1] : !tile.view<1xi32>
    %at = arith.constant dense<0> : tensor<1xi32>
    %old = tile.atomic add ordered %at, %flags[%at]
        : (tensor<1xi32>, !tile.view<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  }
}

//--- small.mlir
tile.func @small(%y: !tile.ptr<f32>, %x: f32) {
  %out = tile.view %y sizes [8, 8] : !tile.view<8x8xf32>
  %c0 = arith.constant 0 : index
  tile.launch () in () {
    %a = arith.constant dense<1.0> : tensor<8x8xf16>
    %acc = tile.splat %x : tensor<8x8xf32>
    %d = tile.dot %a, %a, %acc : tensor<8x8xf16>, tensor<8x8xf16> -> tensor<8x8xf32>
    tile.store %d, %out[%c0, %c0] : tensor<8x8xf32>, !tile.view<8x8xf32>
  }
}

// RUN: ck-opt %s | ck-opt | FileCheck %s
// RUN: ck-opt %s --mlir-print-op-generic | ck-opt | FileCheck %s

// CHECK-LABEL: tile.func @gemm
// CHECK:         ck.gemm %0, %1 into %2 : !tile.view<?x8xf16>, !tile.view<8x4xf16> into !tile.view<?x4xf32>{{$}}
// CHECK-NEXT:    ck.gemm %0, %1 into %2 schedule {block_m = 32 : i64, instruction = "16x16x16"} :
tile.func @gemm(%p: !tile.ptr<f16>, %q: !tile.ptr<f32>, %m: index) {
  %a = tile.view %p sizes [%m, 8] : !tile.view<?x8xf16>
  %b = tile.view %p sizes [8, 4] : !tile.view<8x4xf16>
  %c = tile.view %q sizes [%m, 4] : !tile.view<?x4xf32>
  ck.gemm %a, %b into %c : !tile.view<?x8xf16>, !tile.view<8x4xf16> into !tile.view<?x4xf32>
  ck.gemm %a, %b into %c schedule {block_m = 32, instruction = "16x16x16"}
      : !tile.view<?x8xf16>, !tile.view<8x4xf16> into !tile.view<?x4xf32>
}

// CHECK-LABEL: tile.func @fusions
// CHECK:         ck.gemm %0, %0 into %1 : {{.*}} prologue_a {
// CHECK-NEXT:    ^bb0(%[[A:.*]]: i8):
// CHECK-NEXT:      %[[WIDE:.*]] = arith.sitofp %[[A]]
// CHECK-NEXT:      ck.yield %[[WIDE]] : f32
// CHECK-NEXT:    } prologue_b(%1 : !tile.view<2x8x8xf32>) {
// CHECK:         } epilogue(%0, %1 : !tile.view<2x8x8xi8>, !tile.view<2x8x8xf32>) {
// CHECK-NEXT:    ^bb0(%{{.*}}: f32, %{{.*}}: i8, %{{.*}}: f32):
// CHECK-NEXT:      ck.coordinate 2
// CHECK-NEXT:      ck.extent 0
tile.func @fusions(%p: !tile.ptr<i8>, %q: !tile.ptr<f32>) {
  %a = tile.view %p sizes [2, 8, 8] : !tile.view<2x8x8xi8>
  %c = tile.view %q sizes [2, 8, 8] : !tile.view<2x8x8xf32>
  ck.gemm %a, %a into %c : !tile.view<2x8x8xi8>, !tile.view<2x8x8xi8> into !tile.view<2x8x8xf32>
      prologue_a {
  ^bb0(%x: i8):
    %wide = arith.sitofp %x : i8 to f32
    ck.yield %wide : f32
  } prologue_b(%c : !tile.view<2x8x8xf32>) {
  ^bb0(%x: i8, %y: f32):
    ck.yield %y : f32
  } epilogue(%a, %c : !tile.view<2x8x8xi8>, !tile.view<2x8x8xf32>) {
  ^bb0(%sum: f32, %x: i8, %y: f32):
    %column = ck.coordinate 2
    %batch = ck.extent 0
    %result = arith.addi %column, %batch : i32
    ck.yield %result : i32
  }
}

// CHECK-LABEL: tile.func @conv
// CHECK:         ck.conv %0, %1 into %2 strides [2, %s] dilations [1, %s] pad_left [1, %s] pad_right [0, %s] schedule {variant = "v4r5"} :
tile.func @conv(%p: !tile.ptr<f16>, %s: index, %n: index) {
  %x = tile.view %p sizes [2, 4, 8, 71, 9] : !tile.view<2x4x8x71x9xf16>
  %w = tile.view %p sizes [2, 16, 8, 3, 3] : !tile.view<2x16x8x3x3xf16>
  %y = tile.view %p sizes [2, 4, 16, 35, %n] : !tile.view<2x4x16x35x?xf16>
  ck.conv %x, %w into %y strides [2, %s] dilations [1, %s] pad_left [1, %s] pad_right [0, %s]
      schedule {variant = "v4r5"}
      : !tile.view<2x4x8x71x9xf16>, !tile.view<2x16x8x3x3xf16> into !tile.view<2x4x16x35x?xf16>
}

// CHECK-LABEL: tile.func @conv_transpose
// CHECK:         ck.conv_transpose %0, %1 into %2 strides [2] dilations [%d] pad_left [1] :
tile.func @conv_transpose(%p: !tile.ptr<f16>, %d: index) {
  %dy = tile.view %p sizes [1, 4, 16, 36] : !tile.view<1x4x16x36xf16>
  %w = tile.view %p sizes [1, 16, 8, 3] : !tile.view<1x16x8x3xf16>
  %dx = tile.view %p sizes [1, 4, 8, 71] : !tile.view<1x4x8x71xf16>
  ck.conv_transpose %dy, %w into %dx strides [2] dilations [%d] pad_left [1]
      : !tile.view<1x4x16x36xf16>, !tile.view<1x16x8x3xf16> into !tile.view<1x4x8x71xf16>
}

!q = !tile.view<1x4x9x8xf16>
!k = !tile.view<1x2x9x8xf16>

// Clauses come in any order, and print in one.
// CHECK-LABEL: tile.func @attention
// CHECK:         ck.attention %0, %1, %1 into %0 scale %s : !tile.view<1x4x9x8xf16>, !tile.view<1x2x9x8xf16>, !tile.view<1x2x9x8xf16> into !tile.view<1x4x9x8xf16>{{$}}
// CHECK-NEXT:    ck.attention {{.*}} scale %s window [-1, 0] bottom_right
// CHECK-SAME:      lse(%2 : !tile.view<1x4x9xf32>) sinks(%3 : !tile.view<4xf32>)
// CHECK-SAME:      query_starts(%4 : !tile.view<3xi32>) key_starts(%4 : !tile.view<3xi32>)
// CHECK-SAME:      max_queries %n p_scale %s o_scale %s schedule {block_v = 32 : i64} :
// CHECK-NEXT:    ck.attention {{.*}} key_lengths(%5 : !tile.view<1xi32>) pages(%6 : !tile.view<1x5xi32>)
// CHECK-SAME:      score(%7 : !tile.view<1x4x9x45xf32>) {
tile.func @attention(%p: !tile.ptr<f16>, %f: !tile.ptr<f32>, %i: !tile.ptr<i32>, %s: f32, %n: index) {
  %q = tile.view %p sizes [1, 4, 9, 8] : !q
  %k = tile.view %p sizes [1, 2, 9, 8] : !k
  %lse = tile.view %f sizes [1, 4, 9] : !tile.view<1x4x9xf32>
  %sinks = tile.view %f sizes [4] : !tile.view<4xf32>
  %starts = tile.view %i sizes [3] : !tile.view<3xi32>
  %lengths = tile.view %i sizes [1] : !tile.view<1xi32>
  %pages = tile.view %i sizes [1, 5] : !tile.view<1x5xi32>
  %bias = tile.view %f sizes [1, 4, 9, 45] : !tile.view<1x4x9x45xf32>
  ck.attention %q, %k, %k into %q scale %s : !q, !k, !k into !q
  ck.attention %q, %k, %k into %q scale %s schedule {block_v = 32} o_scale %s p_scale %s max_queries %n
      key_starts(%starts : !tile.view<3xi32>) query_starts(%starts : !tile.view<3xi32>)
      sinks(%sinks : !tile.view<4xf32>) lse(%lse : !tile.view<1x4x9xf32>) bottom_right window [-1, 0]
      : !q, !k, !k into !q
  ck.attention %q, %k, %k into %q scale %s
      pages(%pages : !tile.view<1x5xi32>) key_lengths(%lengths : !tile.view<1xi32>)
      : !q, !k, !k into !q score(%bias : !tile.view<1x4x9x45xf32>) {
  ^bb0(%score: f32, %shift: f32):
    %sum = arith.addf %score, %shift : f32
    ck.yield %sum : f32
  }
}

// CHECK-LABEL: tile.func @attention_in_training
// CHECK:         ck.attention {{.*}} scale %s dropout %s rng_state(%[[STATE:.*]] : !tile.view<2xi64>) :
// CHECK-NEXT:    ck.attention_bwd %0, %1, %1, %0, %2, %0 into %0, %1, %1 scale %s window [-1, 0]
// CHECK-SAME:      dlse(%2 : !tile.view<1x4x9xf32>) sinks(%3 : !tile.view<4xf32>) dsinks(%3 : !tile.view<4xf32>)
// CHECK-SAME:      max_keys %n dropout %s rng_state(%[[STATE]] : !tile.view<2xi64>)
// CHECK-SAME:      score_gradients(%5 : !tile.view<1x4x9x9xf32>) schedule {dq_block_m = 32 : i64} :
// CHECK-SAME:      score(%5 : !tile.view<1x4x9x9xf32>) {
// CHECK:         ck.attention %0, %1, %1 into %0 scale %s :
tile.func @attention_in_training(%p: !tile.ptr<f16>, %f: !tile.ptr<f32>, %i: !tile.ptr<i64>, %s: f32, %n: index) {
  %q = tile.view %p sizes [1, 4, 9, 8] : !q
  %k = tile.view %p sizes [1, 2, 9, 8] : !k
  %lse = tile.view %f sizes [1, 4, 9] : !tile.view<1x4x9xf32>
  %sinks = tile.view %f sizes [4] : !tile.view<4xf32>
  %state = tile.view %i sizes [2] : !tile.view<2xi64>
  %bias = tile.view %f sizes [1, 4, 9, 9] : !tile.view<1x4x9x9xf32>
  ck.attention %q, %k, %k into %q scale %s rng_state(%state : !tile.view<2xi64>) dropout %s : !q, !k, !k into !q
  ck.attention_bwd %q, %k, %k, %q, %lse, %q into %q, %k, %k scale %s schedule {dq_block_m = 32}
      score_gradients(%bias : !tile.view<1x4x9x9xf32>) rng_state(%state : !tile.view<2xi64>) dropout %s max_keys %n
      dsinks(%sinks : !tile.view<4xf32>) sinks(%sinks : !tile.view<4xf32>) dlse(%lse : !tile.view<1x4x9xf32>) window [-1, 0]
      : !q, !k, !k, !q, !tile.view<1x4x9xf32>, !q into !q, !k, !k score(%bias : !tile.view<1x4x9x9xf32>) {
  ^bb0(%score: f32, %shift: f32):
    %sum = arith.addf %score, %shift : f32
    ck.yield %sum : f32
  }
  // The generic form of a release whose op had no dropout.
  "ck.attention"(%q, %k, %k, %q, %s) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0>}> ({
  }) : (!q, !k, !k, !q, f32) -> ()
}

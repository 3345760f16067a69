// RUN: ck-opt %s --tile-assign-layouts --mlir-print-local-scope | FileCheck %s

!v = !tile.view<64x64xf32>
!t = tensor<64x64xf32>

module attributes {tile.target = "gfx942"} {

// CHECK-LABEL: tile.func @lanes_follow_memory
// CHECK:         tile.load {{.*}} #tile.layout<registers = [4 x d1, {{.*}}], lanes = [16 x d1 * 4, 4 x d0],
// CHECK-NOT:     tile.convert_layout
// CHECK:         tile.load {{.*}} #tile.layout<registers = [4 x d0, {{.*}}], lanes = [16 x d0 * 4, 4 x d1],
// CHECK-NOT:     tile.convert_layout
tile.func @lanes_follow_memory(%p: !tile.ptr<f32>) {
  %rows = tile.view %p sizes [64, 64] : !v
  %columns = tile.view %p sizes [64, 64] strides [1, 64] : !v
  %0 = arith.constant 0 : index
  tile.launch () in () schedule {waves = 4} {
    %a = tile.load %rows[%0, %0] : !v -> !t
    tile.store %a, %rows[%0, %0] : !t, !v
    %b = tile.load %columns[%0, %0] : !v -> !t
    tile.store %b, %columns[%0, %0] : !t, !v
  }
}

// Only the second source is loaded in a layout of its own, and then converted.
// CHECK-LABEL: tile.func @a_broadcast_may_ask_for_lds
// CHECK:         tile.load
// CHECK-NEXT:    tile.broadcast
// CHECK:         tile.load
// CHECK-NEXT:    tile.convert_layout
// CHECK-NEXT:    tile.broadcast {{.*}}tile.via_lds
tile.func @a_broadcast_may_ask_for_lds(%p: !tile.ptr<f32>, %i: index) {
  %v = tile.view %p sizes [64, 64] : !v
  %row = tile.view %p sizes [64] : !tile.view<64xf32>
  tile.launch () in () schedule {waves = 4} {
    %a = tile.load %row[%i] : !tile.view<64xf32> -> tensor<64xf32>
    %x = tile.broadcast %a dims [1] : tensor<64xf32> -> !t
    tile.store %x, %v[%i, %i] : !t, !v
    %b = tile.load %row[%i] : !tile.view<64xf32> -> tensor<64xf32>
    %y = tile.broadcast %b dims [1] {tile.via_lds} : tensor<64xf32> -> !t
    tile.store %y, %v[%i, %i] : !t, !v
  }
}

// CHECK-LABEL: tile.func @choices_show_in_the_ir
// CHECK:         tile.launch () in () schedule {{.*}} stages = {{.*}}, waves = 4 : i64, waves_m = 2 : i64, waves_n = 2 : i64}
// CHECK:           tile.dot {{.*}} {instruction = "32x32x2"}
tile.func @choices_show_in_the_ir(%p: !tile.ptr<f32>, %i: index) {
  %v = tile.view %p sizes [64, 64] : !v
  tile.launch () in () schedule {waves = 4, waves_n = 2, instruction = "32x32x2"} {
    %a = tile.load %v[%i, %i] : !v -> !t
    %d = tile.dot %a, %a, %a : !t, !t -> !t
    tile.store %d, %v[%i, %i] : !t, !v
  }
}

// CHECK-LABEL: tile.func @an_odd_dot_multiplies_within_lanes
// CHECK:         tile.dot {{.*}} {instruction = "fma"}
tile.func @an_odd_dot_multiplies_within_lanes(%p: !tile.ptr<f32>, %i: index) {
  %v = tile.view %p sizes [64, 64] : !v
  tile.launch () in () {
    %a = tile.load %v[%i, %i] : !v -> tensor<6x6xf32>
    %d = tile.dot %a, %a, %a : tensor<6x6xf32>, tensor<6x6xf32> -> tensor<6x6xf32>
    tile.store %d, %v[%i, %i] : tensor<6x6xf32>, !v
  }
}

// The loop carries the dot's layout, and the bias is loaded straight into it.
// CHECK-LABEL: tile.func @only_the_operands_of_a_dot_are_converted
// CHECK:           tile.splat {{.*}} : tensor<64x64xf32, [[SUMS:.*]]>{{$}}
// CHECK-NEXT:      scf.for {{.*}} -> (tensor<64x64xf32, [[SUMS]]>)
// CHECK-COUNT-2:     tile.convert_layout
// CHECK-NEXT:        tile.dot {{.*}} -> tensor<64x64xf32, [[SUMS]]>
// CHECK-NEXT:        scf.yield
// CHECK-NEXT:      }
// CHECK-NEXT:      tile.load {{.*}} -> tensor<64x64xf32, [[SUMS]]>
// CHECK-NEXT:      arith.addf
// CHECK-NEXT:      tile.store
tile.func @only_the_operands_of_a_dot_are_converted(%p: !tile.ptr<f32>, %n: index) {
  %v = tile.view %p sizes [64, 64] : !v
  %0 = arith.constant 0 : index
  %16 = arith.constant 16 : index
  tile.launch () in () schedule {waves_m = 2, waves_n = 2} {
    %zero = arith.constant dense<0.0> : !t
    %acc = scf.for %k = %0 to %n step %16 iter_args(%partial = %zero) -> !t {
      %a = tile.load %v[%0, %k] : !v -> tensor<64x16xf32>
      %b = tile.load %v[%k, %0] : !v -> tensor<16x64xf32>
      %d = tile.dot %a, %b, %partial : tensor<64x16xf32>, tensor<16x64xf32> -> !t
      scf.yield %d : !t
    }
    %bias = tile.load %v[%0, %0] : !v -> !t
    %result = arith.addf %acc, %bias : !t
    tile.store %result, %v[%0, %0] : !t, !v
  }
}

// CHECK-LABEL: tile.func @a_row_sum_stays_with_its_row
// CHECK-NOT:     tile.convert_layout
// CHECK:         tile.reduce add {{.*}} -> tensor<64xf32, #tile.layout<{{.*}} lanes = [16 x copy, 4 x d0]
// CHECK-NOT:     tile.convert_layout
tile.func @a_row_sum_stays_with_its_row(%p: !tile.ptr<f32>) {
  %v = tile.view %p sizes [64, 64] : !v
  %0 = arith.constant 0 : index
  tile.launch () in () schedule {waves = 4} {
    %a = tile.load %v[%0, %0] : !v -> !t
    %sum = tile.reduce add %a dim 1 : !t -> tensor<64xf32>
    %acc = tile.broadcast %sum dims [1] : tensor<64xf32> -> !t
    %shares = arith.divf %a, %acc : !t
    tile.store %shares, %v[%0, %0] : !t, !v
  }
}

}

// RUN: ck-opt %s --tile-promote-to-lds | FileCheck %s

!v = !tile.view<64x64xf16>
!rows = tensor<16x64xf16, #tile.layout<registers = [8 x d1, 2 x d0 * 8], lanes = [8 x d1 * 8, 8 x d0], waves = []>>
!renamed = tensor<16x64xf16, #tile.layout<registers = [2 x d0 * 8, 8 x d1], lanes = [8 x d1 * 8, 8 x d0], waves = []>>
// What 16x16x16 needs.
!a = tensor<16x64xf16, #tile.layout<registers = [8 x d1, 2 x d1 * 32], lanes = [16 x d0, 4 x d1 * 8], waves = []>>
!b = tensor<64x16xf16, #tile.layout<registers = [8 x d0, 2 x d0 * 32], lanes = [16 x d1, 4 x d0 * 8], waves = []>>
!acc = tensor<16x16xf32, #tile.layout<registers = [4 x d1], lanes = [16 x d0, 4 x d1 * 4], waves = []>>
!line = tensor<256xf32, #tile.layout<registers = [], lanes = [64 x d0], waves = [4 x d0 * 64]>>
!ids = tensor<256xi32, #tile.layout<registers = [], lanes = [64 x d0], waves = [4 x d0 * 64]>>
!copies = tensor<64xf32, #tile.layout<registers = [], lanes = [64 x d0], waves = [4 x copy]>>

// CHECK: #swizzle = #tile.swizzle<dim = 1, panel = 64, masks = [{{.*[1-9].*}}]>
module attributes {tile.target = "gfx942"} {

// CHECK-LABEL: tile.func @other_lanes_go_through_swizzled_lds
// CHECK:         %[[BUFFER:.*]] = tile.lds_alloc : !tile.lds<16x64xf16, #swizzle>
// CHECK-NEXT:    %[[LOADED:.*]] = tile.load
// CHECK-NEXT:    tile.lds_store %[[LOADED]], %[[BUFFER]]
// CHECK-NEXT:    %[[MOVED:.*]] = tile.lds_load %[[BUFFER]][0, 0]
// CHECK-NEXT:    tile.store %[[MOVED]]
tile.func @other_lanes_go_through_swizzled_lds(%p: !tile.ptr<f16>, %i: index) {
  %v = tile.view %p sizes [64, 64] : !v
  tile.launch () in () schedule {waves = 1} {
    %t = tile.load %v[%i, %i] : !v -> !rows
    %u = tile.convert_layout %t : !rows -> !a
    tile.store %u, %v[%i, %i] : !a, !v
  }
}

// CHECK-LABEL: tile.func @takes_of_one_tile_share_a_write_before_their_loop
// CHECK:         tile.lds_store %{{.*}}, %[[BUFFER:[0-9]+]]
// CHECK-NEXT:    scf.for
// CHECK-NEXT:    tile.lds_take %[[BUFFER]]
// CHECK-NOT:     tile.lds_store
// CHECK:         tile.lds_take %[[BUFFER]]
tile.func @takes_of_one_tile_share_a_write_before_their_loop(%p: !tile.ptr<f32>, %i: index) {
  %v = tile.view %p sizes [256] : !tile.view<256xf32>
  tile.launch () in () schedule {waves = 4} {
    %t = tile.load %v[%i] : !tile.view<256xf32> -> !line
    %ids = tile.iota %i dim 0 : !ids
    scf.for %k = %i to %i step %i {
      %first = tile.take %t[%ids] : (!line, !ids) -> !line
      tile.store %first, %v[%k] : !line, !tile.view<256xf32>
    }
    %second = tile.take %t[%ids] : (!line, !ids) -> !line
    tile.store %second, %v[%i] : !line, !tile.view<256xf32>
  }
}

// CHECK-LABEL: tile.func @other_registers_need_no_lds
// CHECK-NOT:     tile.lds_
// CHECK:         tile.convert_layout
// CHECK-NOT:     tile.lds_
tile.func @other_registers_need_no_lds(%p: !tile.ptr<f16>, %i: index) {
  %v = tile.view %p sizes [64, 64] : !v
  tile.launch () in () schedule {waves = 1} {
    %t = tile.load %v[%i, %i] : !v -> !rows
    %u = tile.convert_layout %t : !rows -> !renamed
    tile.store %u, %v[%i, %i] : !renamed, !v
  }
}

// CHECK-LABEL: tile.func @a_dot_takes_one_slice_of_k_at_a_time
// CHECK:         tile.lds_store
// CHECK-NOT:     -> tensor<16x64xf16
// CHECK-DAG:     %[[A0:.*]] = tile.lds_load %{{.*}}[0, 0] {{.*}} -> tensor<16x32xf16
// CHECK-DAG:     %[[B0:.*]] = tile.extract %{{.*}}[0, 0] {{.*}} -> tensor<32x16xf16
// CHECK:         %[[HALF:.*]] = tile.dot %[[A0]], %[[B0]],
// CHECK-DAG:     %[[A1:.*]] = tile.lds_load %{{.*}}[0, 32]
// CHECK-DAG:     %[[B1:.*]] = tile.extract %{{.*}}[32, 0]
// CHECK:         tile.dot %[[A1]], %[[B1]], %[[HALF]]
// CHECK-NOT:     tile.dot
tile.func @a_dot_takes_one_slice_of_k_at_a_time(%p: !tile.ptr<f16>, %q: !tile.ptr<f32>, %i: index, %x: f32) {
  %v = tile.view %p sizes [64, 64] : !v
  %out = tile.view %q sizes [16, 16] : !tile.view<16x16xf32>
  tile.launch () in () schedule {waves = 1} {
    %t = tile.load %v[%i, %i] : !v -> !rows
    %a = tile.convert_layout %t : !rows -> !a
    %b = tile.load %v[%i, %i] : !v -> !b
    %c = tile.splat %x : !acc
    %d = tile.dot %a, %b, %c {instruction = "16x16x16"} : !a, !b -> !acc
    tile.store %d, %out[%i, %i] : !acc, !tile.view<16x16xf32>
  }
}

// CHECK-LABEL: tile.func @waves_share_only_their_partial_results
// CHECK:         %[[PARTS:.*]] = tile.reduce add {{.*}} per_wave : {{.*}} -> tensor<4xf32
// CHECK-NEXT:    tile.lds_store %[[PARTS]]
// CHECK-NEXT:    %[[ALL:.*]] = tile.lds_load
// CHECK-NEXT:    tile.reduce add %[[ALL]] dim 0 : {{.*}} -> f32
// CHECK-NOT:     {{tile.lds_|per_wave}}
// CHECK:         tile.reduce max %{{.*}} dim 0 : tensor<64xf32
tile.func @waves_share_only_their_partial_results(%p: !tile.ptr<f32>, %i: index) {
  %v = tile.view %p sizes [256] : !tile.view<256xf32>
  tile.launch () in () schedule {waves = 4} {
    %t = tile.load %v[%i] : !tile.view<256xf32> -> !line
    %sum = tile.reduce add %t dim 0 : !line -> f32
    %u = tile.splat %sum : !copies
    %peak = tile.reduce max %u dim 0 : !copies -> f32
    %w = tile.splat %peak : !line
    tile.store %w, %v[%i] : !line, !tile.view<256xf32>
  }
}

}

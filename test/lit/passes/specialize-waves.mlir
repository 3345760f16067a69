// RUN: ck-opt %s --tile-assign-layouts --tile-promote-to-lds --tile-specialize-waves \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!v = !tile.view<256x256xf16>
!o = !tile.view<256x256xf32>
!h = tensor<64x64xf16>
!s = tensor<64x64xf32>

module attributes {tile.target = "sm_90a"} {

// The producer repeats the loop and the scalars. Both neighbours need the same B.
// CHECK-LABEL: tile.func @a_cluster_shares_what_it_has_in_common
// CHECK-DAG:     %[[A:.*]] = tile.lds_alloc {queue, slots = 3
// CHECK-DAG:     %[[B:.*]] = tile.lds_alloc {queue, shared, slots = 3
// CHECK:         tile.producer
// CHECK-NEXT:      %[[ROW:.*]] = arith.muli
// CHECK-NEXT:      scf.for %[[K:.*]] =
// CHECK-NEXT:        tile.enqueue bulk %{{.*}}[%[[ROW]], %[[K]]], %[[A]]
// CHECK-NEXT:        tile.enqueue bulk %{{.*}}[%[[K]], %{{.*}}], %[[B]]
// CHECK:         scf.for
// CHECK-NEXT:      %[[SLOT:.*]] = tile.await %[[A]]
// CHECK-NEXT:      tile.lds_load %[[A]][0, 0] slot %[[SLOT]]
// CHECK-NEXT:      tile.await %[[B]]
// CHECK-NEXT:      tile.lds_load %[[B]]
// CHECK-NEXT:      tile.dot
// CHECK-COUNT-2:   tile.release
tile.func @a_cluster_shares_what_it_has_in_common(%x: !tile.ptr<f16>, %y: !tile.ptr<f32>, %n: index) {
  %in = tile.view %x sizes [256, 256] : !v
  %out = tile.view %y sizes [256, 256] : !o
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c64 = arith.constant 64 : index
  tile.launch (%p) in (%c4) schedule {slots = 3, cluster = 2} {
    %row = arith.muli %p, %c64 : index
    %zero = arith.constant dense<0.0> : !s
    %acc = scf.for %k = %c0 to %n step %c64 iter_args(%s = %zero) -> !s {
      %a = tile.load %in[%row, %k] : !v -> !h
      %b = tile.load %in[%k, %c0] : !v -> !h
      %d = tile.dot %a, %b, %s : !h, !h -> !s
      scf.yield %d : !s
    }
    tile.store %acc, %out[%row, %c0] : !s, !o
  }
}

// A padded view needs the producer's lanes, and an unaligned one the consumers' registers.
// CHECK-LABEL: tile.func @views_that_tma_cannot_address
// CHECK:         tile.producer
// CHECK-NEXT:      tile.enqueue %
// CHECK-NEXT:    }
// CHECK:         tile.load
// CHECK-NEXT:    tile.lds_store
tile.func @views_that_tma_cannot_address(%x: !tile.ptr<f16>, %y: !tile.ptr<f32>) {
  %narrow = tile.view %x sizes [256, 240] : !tile.view<256x240xf16>
  %padded = tile.pad %narrow dim 1 by [8, 8] : !tile.view<256x240xf16> -> !v
  %odd = tile.view %x sizes [256, 256] strides [257, 1] : !v
  %out = tile.view %y sizes [256, 256] : !o
  %c0 = arith.constant 0 : index
  tile.launch () in () {
    %zero = arith.constant dense<0.0> : !s
    %a = tile.load %padded[%c0, %c0] : !v -> !h
    %b = tile.load %odd[%c0, %c0] : !v -> !h
    %d = tile.dot %a, %b, %zero : !h, !h -> !s
    tile.store %d, %out[%c0, %c0] : !s, !o
  }
}

// What is loaded outside any loop has two slots: for this tile and the next.
// CHECK-LABEL: tile.func @loops_take_turns_with_a_queue
// CHECK-DAG:     %[[ONCE:.*]] = tile.lds_alloc {queue, slots = 2
// CHECK-DAG:     %[[EACH:.*]] = tile.lds_alloc {queue, slots = 3
// CHECK-NOT:     tile.lds_alloc
// CHECK:         tile.producer
// CHECK-NEXT:      tile.enqueue bulk {{.*}}, %[[ONCE]]
// CHECK-COUNT-2:   tile.enqueue bulk {{.*}}, %[[EACH]]
// CHECK:         tile.await %[[ONCE]]
// CHECK-COUNT-2: tile.release %[[EACH]]
// CHECK:         tile.release %[[ONCE]]
tile.func @loops_take_turns_with_a_queue(%x: !tile.ptr<f16>, %y: !tile.ptr<f32>, %n: index) {
  %in = tile.view %x sizes [256, 256] : !v
  %out = tile.view %y sizes [256, 256] : !o
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  tile.launch () in () schedule {slots = 3} {
    %zero = arith.constant dense<0.0> : !s
    %a = tile.load %in[%c0, %c0] : !v -> !h
    %first = scf.for %k = %c0 to %n step %c64 iter_args(%s = %zero) -> !s {
      %b = tile.load %in[%k, %c0] : !v -> !h
      %d = tile.dot %a, %b, %s : !h, !h -> !s
      scf.yield %d : !s
    }
    %second = scf.for %k = %c0 to %n step %c64 iter_args(%s = %first) -> !s {
      %b = tile.load %in[%c0, %k] : !v -> !h
      %d = tile.dot %a, %b, %s : !h, !h -> !s
      scf.yield %d : !s
    }
    tile.store %second, %out[%c0, %c0] : !s, !o
  }
}

// A producer would run ahead of the store.
// CHECK-LABEL: tile.func @what_the_launch_stores_is_not_loaded_early
// CHECK-NOT:     tile.producer
tile.func @what_the_launch_stores_is_not_loaded_early(%x: !tile.ptr<f16>) {
  %in = tile.view %x sizes [256, 256] : !v
  %c0 = arith.constant 0 : index
  tile.launch () in () {
    %zero = arith.constant dense<0.0> : !s
    %a = tile.load %in[%c0, %c0] : !v -> !h
    %b = tile.load %in[%c0, %c0] : !v -> !h
    %d = tile.dot %a, %b, %zero : !h, !h -> !s
    %half = arith.truncf %d : !s to !h
    tile.store %half, %in[%c0, %c0] : !h, !v
  }
}
}

// -----

!v = !tile.view<256x256xf16>
module attributes {tile.target = "sm_90a"} {
tile.func @a_cluster_needs_pairs(%x: !tile.ptr<f16>, %y: !tile.ptr<f32>, %n: index) {
  %in = tile.view %x sizes [256, 256] : !v
  %out = tile.view %y sizes [64, 64] : !tile.view<64x64xf32>
  %c0 = arith.constant 0 : index
  // expected-error @below {{cluster=2 needs a fixed, even number of tiles}}
  tile.launch (%p) in (%n) schedule {cluster = 2} {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32>
    %a = tile.load %in[%c0, %c0] : !v -> tensor<64x64xf16>
    %b = tile.load %in[%c0, %c0] : !v -> tensor<64x64xf16>
    %d = tile.dot %a, %b, %zero : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    tile.store %d, %out[%p, %c0] : tensor<64x64xf32>, !tile.view<64x64xf32>
  }
}
}

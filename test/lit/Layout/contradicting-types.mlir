// An op whose result type contradicts it is never dropped, or the types of its users would change.
// RUN: torch-mlir-opt --torch-fold-permutes=absorb=all --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @broadcast_to_another_dtype(
// CHECK: torch.aten.broadcast_to
func.func @broadcast_to_another_dtype(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f16> {
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %sizes = torch.prim.ListConstruct %int3, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.t %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[3,2],f32>
  %same = torch.aten.broadcast_to %moved, %sizes : !torch.vtensor<[3,2],f32>, !torch.list<int> -> !torch.vtensor<[3,2],f16>
  %back = torch.aten.t %same : !torch.vtensor<[3,2],f16> -> !torch.vtensor<[2,3],f16>
  return %back : !torch.vtensor<[2,3],f16>
}

// -----

// CHECK-LABEL: func.func @split_into_another_dtype(
// CHECK: torch.prim.ListUnpack
func.func @split_into_another_dtype(%x: !torch.vtensor<[1,4,3],f32>) -> (!torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,3],f16>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %sizes = torch.prim.ListConstruct %int1, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %once = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,4,3],f32>, !torch.int -> !torch.vtensor<[1,4,3],f32>
  %twice = torch.aten.channel_shuffle %once, %int2 : !torch.vtensor<[1,4,3],f32>, !torch.int -> !torch.vtensor<[1,4,3],f32>
  %parts = torch.aten.split_with_sizes %twice, %sizes, %int1 : !torch.vtensor<[1,4,3],f32>, !torch.list<int>, !torch.int -> !torch.list<vtensor>
  %first, %second = torch.prim.ListUnpack %parts : !torch.list<vtensor> -> !torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,3],f16>
  return %first, %second : !torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,3],f16>
}

// -----

// CHECK-LABEL: func.func @split_into_another_shape(
// CHECK: torch.prim.ListUnpack
func.func @split_into_another_shape(%x: !torch.vtensor<[1,4,3],f32>) -> (!torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,5],f32>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %sizes = torch.prim.ListConstruct %int1, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %once = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,4,3],f32>, !torch.int -> !torch.vtensor<[1,4,3],f32>
  %twice = torch.aten.channel_shuffle %once, %int2 : !torch.vtensor<[1,4,3],f32>, !torch.int -> !torch.vtensor<[1,4,3],f32>
  %parts = torch.aten.split_with_sizes %twice, %sizes, %int1 : !torch.vtensor<[1,4,3],f32>, !torch.list<int>, !torch.int -> !torch.list<vtensor>
  %first, %second = torch.prim.ListUnpack %parts : !torch.list<vtensor> -> !torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,5],f32>
  return %first, %second : !torch.vtensor<[1,1,3],f32>, !torch.vtensor<[1,3,5],f32>
}

// -----

// CHECK-LABEL: func.func @repeat_to_another_dtype(
// CHECK: %[[KEYS:.*]] = torch.aten.repeat_interleave
// CHECK: scaled_dot_product_attention %arg0, %[[KEYS]], %[[KEYS]]
func.func @repeat_to_another_dtype(%q: !torch.vtensor<[2,6,2,8],f32>, %k: !torch.vtensor<[2,2,5,8],f16>) -> !torch.vtensor<[2,6,2,8],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %keys = torch.aten.repeat_interleave.self_int %k, %int3, %int1, %none : !torch.vtensor<[2,2,5,8],f16>, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[2,6,5,8],f32>
  %result = torch.aten.scaled_dot_product_attention %q, %keys, %keys, %none, %zero, %false, %none, %false : !torch.vtensor<[2,6,2,8],f32>, !torch.vtensor<[2,6,5,8],f32>, !torch.vtensor<[2,6,5,8],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[2,6,2,8],f32>
  return %result : !torch.vtensor<[2,6,2,8],f32>
}

// -----

// CHECK-LABEL: func.func @repeat_to_fewer_elements(
// CHECK: %[[KEYS:.*]] = torch.aten.repeat_interleave
// CHECK: scaled_dot_product_attention %arg0, %[[KEYS]], %[[KEYS]]
func.func @repeat_to_fewer_elements(%q: !torch.vtensor<[1,3,2,8],f32>, %k: !torch.vtensor<[2,2,5,8],f32>) -> !torch.vtensor<[1,3,2,8],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %keys = torch.aten.repeat_interleave.self_int %k, %int3, %int1, %none : !torch.vtensor<[2,2,5,8],f32>, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[1,3,5,8],f32>
  %result = torch.aten.scaled_dot_product_attention %q, %keys, %keys, %none, %zero, %false, %none, %false : !torch.vtensor<[1,3,2,8],f32>, !torch.vtensor<[1,3,5,8],f32>, !torch.vtensor<[1,3,5,8],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[1,3,2,8],f32>
  return %result : !torch.vtensor<[1,3,2,8],f32>
}

// Heads that share keys become one head with more queries, so that no key is copied.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.broadcast_to

// CHECK-LABEL: func.func @matmul(
// CHECK: %[[QUERIES:.*]] = torch.aten.view %arg0, {{.*}} -> !torch.vtensor<[2,15,4],f32>
// CHECK: torch.aten.bmm %[[QUERIES]], %{{.*}} : !torch.vtensor<[2,15,4],f32>, !torch.vtensor<[2,4,7],f32>
func.func @matmul(%q: !torch.vtensor<[6,5,4],f32>, %k: !torch.vtensor<[2,4,7],f32>) -> !torch.vtensor<[6,5,7],f32> {
  %int1 = torch.constant.int 1
  %unit = torch.aten.unsqueeze %k, %int1 : !torch.vtensor<[2,4,7],f32>, !torch.int -> !torch.vtensor<[2,1,4,7],f32>
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int7 = torch.constant.int 7
  %list_2_3_4_7 = torch.prim.ListConstruct %int2, %int3, %int4, %int7 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_2_3_4_7 : !torch.vtensor<[2,1,4,7],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4,7],f32>
  %int6 = torch.constant.int 6
  %list_6_4_7 = torch.prim.ListConstruct %int6, %int4, %int7 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %keys = torch.aten.view %copies, %list_6_4_7 : !torch.vtensor<[2,3,4,7],f32>, !torch.list<int> -> !torch.vtensor<[6,4,7],f32>
  %scores = torch.aten.bmm %q, %keys : !torch.vtensor<[6,5,4],f32>, !torch.vtensor<[6,4,7],f32> -> !torch.vtensor<[6,5,7],f32>
  return %scores : !torch.vtensor<[6,5,7],f32>
}

// CHECK-LABEL: func.func @fused_attention(
// CHECK: %[[QUERIES:.*]] = torch.aten.view %arg0, {{.*}} -> !torch.vtensor<[1,2,15,4],f32>
// CHECK: torch.aten.scaled_dot_product_attention %[[QUERIES]], %arg1, %arg2,
func.func @fused_attention(%q: !torch.vtensor<[1,6,5,4],f32>, %k: !torch.vtensor<[1,2,7,4],f32>, %v: !torch.vtensor<[1,2,7,4],f32>) -> !torch.vtensor<[1,6,5,4],f32> {
  %none = torch.constant.none
  %float0.0 = torch.constant.float 0.0
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %result = torch.aten.scaled_dot_product_attention %q, %k, %v, %none, %float0.0, %false, %none, %true : !torch.vtensor<[1,6,5,4],f32>, !torch.vtensor<[1,2,7,4],f32>, !torch.vtensor<[1,2,7,4],f32>, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[1,6,5,4],f32>
  return %result : !torch.vtensor<[1,6,5,4],f32>
}

// Tiled heads are not neighbours, so joining their queries would take a permute.
// CHECK-LABEL: func.func @tiled_keys_stay(
// CHECK: torch.aten.broadcast_to
func.func @tiled_keys_stay(%q: !torch.vtensor<[6,5,4],f32>, %k: !torch.vtensor<[2,4,7],f32>) -> !torch.vtensor<[6,5,7],f32> {
  %int0 = torch.constant.int 0
  %unit = torch.aten.unsqueeze %k, %int0 : !torch.vtensor<[2,4,7],f32>, !torch.int -> !torch.vtensor<[1,2,4,7],f32>
  %int3 = torch.constant.int 3
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %int7 = torch.constant.int 7
  %list_3_2_4_7 = torch.prim.ListConstruct %int3, %int2, %int4, %int7 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %copies = torch.aten.broadcast_to %unit, %list_3_2_4_7 : !torch.vtensor<[1,2,4,7],f32>, !torch.list<int> -> !torch.vtensor<[3,2,4,7],f32>
  %int6 = torch.constant.int 6
  %list_6_4_7 = torch.prim.ListConstruct %int6, %int4, %int7 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %keys = torch.aten.view %copies, %list_6_4_7 : !torch.vtensor<[3,2,4,7],f32>, !torch.list<int> -> !torch.vtensor<[6,4,7],f32>
  %scores = torch.aten.bmm %q, %keys : !torch.vtensor<[6,5,4],f32>, !torch.vtensor<[6,4,7],f32> -> !torch.vtensor<[6,5,7],f32>
  return %scores : !torch.vtensor<[6,5,7],f32>
}

// The indices of an embedding may come in any order. Its features stay innermost.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s

// CHECK-LABEL: func.func @indices_move(
// CHECK: torch.aten.permute {{.*}},si64>
// CHECK: torch.aten.embedding
// CHECK-NOT: torch.aten.permute
func.func @indices_move(%table: !torch.vtensor<[9,5],f32>, %ids: !torch.vtensor<[2,3,4],si64>) -> !torch.vtensor<[3,4,2,5],f32> {
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %rows = torch.aten.embedding %table, %ids, %int0, %false, %false : !torch.vtensor<[9,5],f32>, !torch.vtensor<[2,3,4],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor<[2,3,4,5],f32>
  %dims = torch.prim.ListConstruct %int1, %int2, %int0, %int3 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %result = torch.aten.permute %rows, %dims : !torch.vtensor<[2,3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2,5],f32>
  return %result : !torch.vtensor<[3,4,2,5],f32>
}

// CHECK-LABEL: func.func @features_stay(
// CHECK: torch.aten.embedding
// CHECK: torch.aten.permute
func.func @features_stay(%table: !torch.vtensor<[9,5],f32>, %ids: !torch.vtensor<[2,3,4],si64>) -> !torch.vtensor<[5,2,3,4],f32> {
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %rows = torch.aten.embedding %table, %ids, %int0, %false, %false : !torch.vtensor<[9,5],f32>, !torch.vtensor<[2,3,4],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor<[2,3,4,5],f32>
  %dims = torch.prim.ListConstruct %int3, %int0, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %result = torch.aten.permute %rows, %dims : !torch.vtensor<[2,3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[5,2,3,4],f32>
  return %result : !torch.vtensor<[5,2,3,4],f32>
}

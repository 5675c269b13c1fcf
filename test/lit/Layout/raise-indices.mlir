// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s

// CHECK-LABEL: func.func @a_run_is_a_slice(
// CHECK-NOT: torch.aten.index
// CHECK: torch.aten.slice.Tensor {{.*}} -> !torch.vtensor<[2,3],f32>
// CHECK-NOT: torch.aten.index
func.func @a_run_is_a_slice(%x: !torch.vtensor<[2,6],f32>) -> !torch.vtensor<[2,3],f32> {
  %int1 = torch.constant.int 1
  %at = torch.vtensor.literal(dense<[2, 3, 4]> : tensor<3xsi64>) : !torch.vtensor<[3],si64>
  %y = torch.aten.index_select %x, %int1, %at : !torch.vtensor<[2,6],f32>, !torch.int, !torch.vtensor<[3],si64> -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}

// The index is a transpose, which the permute undoes.
// CHECK-LABEL: func.func @a_permute_cancels(
// CHECK-NOT: torch.aten.index
// CHECK-NOT: torch.aten.permute
// CHECK: return
func.func @a_permute_cancels(%x: !torch.vtensor<[6],f32>) -> !torch.vtensor<[2,3],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %swap = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %at = torch.vtensor.literal(dense<[[0, 3], [1, 4], [2, 5]]> : tensor<3x2xsi64>) : !torch.vtensor<[3,2],si64>
  %indices = torch.prim.ListConstruct %at : (!torch.vtensor<[3,2],si64>) -> !torch.list<vtensor>
  %t = torch.aten.index.Tensor_hacked_twin %x, %indices : !torch.vtensor<[6],f32>, !torch.list<vtensor> -> !torch.vtensor<[3,2],f32>
  %y = torch.aten.permute %t, %swap : !torch.vtensor<[3,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}

// CHECK-LABEL: func.func @no_pattern_stays_a_gather(
// CHECK: torch.aten.index_select
func.func @no_pattern_stays_a_gather(%x: !torch.vtensor<[2,16],f32>) -> !torch.vtensor<[2,12],f32> {
  %int1 = torch.constant.int 1
  %at = torch.vtensor.literal(dense<[7, 0, 13, 2, 15, 1, 9, 3, 14, 5, 11, 4]> : tensor<12xsi64>) : !torch.vtensor<[12],si64>
  %y = torch.aten.index_select %x, %int1, %at : !torch.vtensor<[2,16],f32>, !torch.int, !torch.vtensor<[12],si64> -> !torch.vtensor<[2,12],f32>
  return %y : !torch.vtensor<[2,12],f32>
}

// CHECK-LABEL: func.func @strides_of_a_permute(
// CHECK: torch.aten.permute {{.*}} -> !torch.vtensor<[3,2],f32>
// CHECK-NOT: as_strided
func.func @strides_of_a_permute(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[3,2],f32> {
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %sizes = torch.prim.ListConstruct %int3, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %strides = torch.prim.ListConstruct %int1, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.as_strided %x, %sizes, %strides, %none : !torch.vtensor<[2,3],f32>, !torch.list<int>, !torch.list<int>, !torch.none -> !torch.vtensor<[3,2],f32>
  return %y : !torch.vtensor<[3,2],f32>
}

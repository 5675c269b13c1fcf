// The axes of a reduction follow the layout, unless its result is a position in the whole tensor.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @kept_dims(
// CHECK: %[[AXES:.*]] = torch.prim.ListConstruct %int1 :
// CHECK: torch.aten.mean.dim %arg0, %[[AXES]], %true, {{.*}} -> !torch.vtensor<[3,1,3],f32>
func.func @kept_dims(%x: !torch.vtensor<[3,3,3],f32>) -> !torch.vtensor<[3,1,3],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %true = torch.constant.bool true
  %none = torch.constant.none
  %mean = torch.aten.mean.dim %moved, %list_0, %true, %none : !torch.vtensor<[3,3,3],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[1,3,3],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %mean, %list_2_0_1 : !torch.vtensor<[1,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,1,3],f32>
  return %back : !torch.vtensor<[3,1,3],f32>
}

// CHECK-LABEL: func.func @dropped_dims(
// CHECK: %[[AXES:.*]] = torch.prim.ListConstruct %int0 :
// CHECK: torch.aten.sum.dim_IntList %arg0, %[[AXES]], %false, {{.*}} -> !torch.vtensor<[3,4],f32>
func.func @dropped_dims(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %int-1 = torch.constant.int -1
  %list_m1 = torch.prim.ListConstruct %int-1 : (!torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %none = torch.constant.none
  %sum = torch.aten.sum.dim_IntList %moved, %list_m1, %false, %none : !torch.vtensor<[3,4,2],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[3,4],f32>
  return %sum : !torch.vtensor<[3,4],f32>
}

// CHECK-LABEL: func.func @values_and_indices(
// CHECK: torch.aten.max.dim %arg0, %int0, %false
func.func @values_and_indices(%x: !torch.vtensor<[2,3,4],f32>) -> (!torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],si64>) {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %false = torch.constant.bool false
  %values, %indices = torch.aten.max.dim %moved, %int2, %false : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.bool -> !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],si64>
  return %values, %indices : !torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],si64>
}

// CHECK-LABEL: func.func @flat_argmax_keeps_its_permute(
// CHECK: %[[MOVED:.*]] = torch.aten.permute %arg0
// CHECK: torch.aten.argmax %[[MOVED]], %none
func.func @flat_argmax_keeps_its_permute(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[],si64> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %none = torch.constant.none
  %false = torch.constant.bool false
  %position = torch.aten.argmax %moved, %none, %false : !torch.vtensor<[3,4,2],f32>, !torch.none, !torch.bool -> !torch.vtensor<[],si64>
  return %position : !torch.vtensor<[],si64>
}

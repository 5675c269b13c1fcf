// A long sum is taken in blocks, so that no total grows far beyond its terms.
// RUN: torch-mlir-opt --torch-legalize-for-target %s | FileCheck %s

// CHECK-LABEL: func.func @long_row(
// CHECK: torch.aten.constant_pad_nd {{.*}} -> !torch.vtensor<[2,20224,3],f32>
// CHECK: torch.aten.sum.dim_IntList {{.*}} : !torch.vtensor<[158,256,3],f32>
// CHECK: torch.aten.sum.dim_IntList {{.*}} : !torch.vtensor<[2,79,3],f32>
func.func @long_row(%x: !torch.vtensor<[2,20000,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int1 = torch.constant.int 1
  %int-1 = torch.constant.int -1
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %sum = torch.aten.sum.dim_IntList %x, %dims, %false, %none : !torch.vtensor<[2,20000,3],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2,3],f32>
  return %sum : !torch.vtensor<[2,3],f32>
}

// CHECK-LABEL: func.func @one_dim_at_a_time(
// CHECK: torch.aten.sum.dim_IntList %arg0{{.*}} -> !torch.vtensor<[2,200,1],f32>
// CHECK: torch.aten.sum.dim_IntList {{.*}} -> !torch.vtensor<[2,1,1],f32>
func.func @one_dim_at_a_time(%x: !torch.vtensor<[2,200,300],f32>) -> !torch.vtensor<[2],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int1 = torch.constant.int 1
  %int-1 = torch.constant.int -1
  %dims = torch.prim.ListConstruct %int1, %int-1 : (!torch.int, !torch.int) -> !torch.list<int>
  %sum = torch.aten.sum.dim_IntList %x, %dims, %false, %none : !torch.vtensor<[2,200,300],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2],f32>
  return %sum : !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @short_sum_stays(
// CHECK: %[[SUM:.*]] = torch.aten.sum.dim_IntList %arg0
// CHECK-NEXT: return %[[SUM]]
func.func @short_sum_stays(%x: !torch.vtensor<[2,128,128],f32>) -> !torch.vtensor<[2],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int1 = torch.constant.int 1
  %int-1 = torch.constant.int -1
  %dims = torch.prim.ListConstruct %int1, %int-1 : (!torch.int, !torch.int) -> !torch.list<int>
  %sum = torch.aten.sum.dim_IntList %x, %dims, %false, %none : !torch.vtensor<[2,128,128],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[2],f32>
  return %sum : !torch.vtensor<[2],f32>
}

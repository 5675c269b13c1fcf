// RUN: printf 'reduce_dims = [-1]\ncat_dims = [0]\n' > %t.toml
// RUN: torch-mlir-opt --torch-legalize-for-target=target=%t.toml %s | FileCheck %s

// CHECK-LABEL: func.func @two_axes_become_the_last(
// CHECK: torch.aten.permute
// CHECK: torch.aten.sum.dim_IntList {{.*}} : !torch.vtensor<[3,8],f32>, {{.*}} -> !torch.vtensor<[3],f32>
func.func @two_axes_become_the_last(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[3],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %dims = torch.prim.ListConstruct %int0, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.sum.dim_IntList %x, %dims, %false, %none : !torch.vtensor<[2,3,4],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[3],f32>
  return %y : !torch.vtensor<[3],f32>
}

// The permutes would cancel if the cat could go along dim 1.
// CHECK-LABEL: func.func @an_axis_stays_where_it_is_allowed(
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[6,2],f32>
func.func @an_axis_stays_where_it_is_allowed(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,6],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %swap = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.permute %x, %swap : !torch.vtensor<[2,3],f32>, !torch.list<int> -> !torch.vtensor<[3,2],f32>
  %twice = torch.prim.ListConstruct %t, %t : (!torch.vtensor<[3,2],f32>, !torch.vtensor<[3,2],f32>) -> !torch.list<vtensor>
  %cat = torch.aten.cat %twice, %int0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[6,2],f32>
  %y = torch.aten.permute %cat, %swap : !torch.vtensor<[6,2],f32>, !torch.list<int> -> !torch.vtensor<[2,6],f32>
  return %y : !torch.vtensor<[2,6],f32>
}

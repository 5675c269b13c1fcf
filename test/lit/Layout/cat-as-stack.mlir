// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=torch.aten.permute

// The stack goes along the last dimension, where the permute wanted it.
// CHECK-LABEL: func.func @stack_then_permute(
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[3,4,2],f32>
func.func @stack_then_permute(%a: !torch.vtensor<[3,4],f32>, %b: !torch.vtensor<[3,4],f32>) -> !torch.vtensor<[3,4,2],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %both = torch.prim.ListConstruct %a, %b : (!torch.vtensor<[3,4],f32>, !torch.vtensor<[3,4],f32>) -> !torch.list<vtensor>
  %sizes = torch.prim.ListConstruct %int2, %int3, %int4 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %order = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %cat = torch.aten.cat %both, %int0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[6,4],f32>
  %stack = torch.aten.view %cat, %sizes : !torch.vtensor<[6,4],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  %y = torch.aten.permute %stack, %order : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  return %y : !torch.vtensor<[3,4,2],f32>
}

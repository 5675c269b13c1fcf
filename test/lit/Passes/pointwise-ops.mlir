// An op without a rule takes any layout once it is declared pointwise.
// RUN: torch-mlir-opt --torch-fold-permutes=pointwise-ops=mine.swish %s | FileCheck %s

// CHECK-LABEL: func.func @custom(
// CHECK: torch.operator "mine.swish"(%arg0)
// CHECK-NEXT: return
func.func @custom(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %result = torch.operator "mine.swish"(%moved) : (!torch.vtensor<[3,4,2],f32>) -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

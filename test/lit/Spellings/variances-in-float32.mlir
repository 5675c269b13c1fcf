// RUN: torch-mlir-opt --decompose-complex-ops --torch-choose-spellings=fast-math %s | FileCheck %s
// RUN: torch-mlir-opt --decompose-complex-ops --torch-choose-spellings %s | FileCheck %s --check-prefix=EXACT

// CHECK-LABEL: func.func @short_rows(
// CHECK-NOT: f64>
// EXACT-LABEL: func.func @short_rows(
// EXACT: f64>
func.func @short_rows(%x: !torch.vtensor<[8,4096],f32>) -> !torch.vtensor<[8,1],f32> {
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %int1 = torch.constant.int 1
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.var.dim %x, %dims, %false, %true : !torch.vtensor<[8,4096],f32>, !torch.list<int>, !torch.bool, !torch.bool -> !torch.vtensor<[8,1],f32>
  return %y : !torch.vtensor<[8,1],f32>
}

// CHECK-LABEL: func.func @long_rows(
// EXACT-LABEL: func.func @long_rows(
// CHECK: f64>
func.func @long_rows(%x: !torch.vtensor<[8,4097],f32>) -> !torch.vtensor<[8,1],f32> {
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %int1 = torch.constant.int 1
  %dims = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %y = torch.aten.var.dim %x, %dims, %false, %true : !torch.vtensor<[8,4097],f32>, !torch.list<int>, !torch.bool, !torch.bool -> !torch.vtensor<[8,1],f32>
  return %y : !torch.vtensor<[8,1],f32>
}

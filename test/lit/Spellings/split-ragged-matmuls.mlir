// A large matmul whose rows no tile divides is split into whole tiles and the rest.
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings=absorb=all %s | not grep aten.cat

// CHECK-LABEL: func.func @prime_rows(
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[192,128],f32>
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[5,128],f32>
// CHECK: torch.aten.cat
func.func @prime_rows(%a: !torch.vtensor<[197,64],f32>, %b: !torch.vtensor<[64,128],f32>) -> !torch.vtensor<[197,128],f32> {
  %y = torch.aten.mm %a, %b : !torch.vtensor<[197,64],f32>, !torch.vtensor<[64,128],f32> -> !torch.vtensor<[197,128],f32>
  return %y : !torch.vtensor<[197,128],f32>
}

// CHECK-LABEL: func.func @rows_in_sevens(
// CHECK-NOT: torch.aten.cat
func.func @rows_in_sevens(%a: !torch.vtensor<[196,64],f32>, %b: !torch.vtensor<[64,128],f32>) -> !torch.vtensor<[196,128],f32> {
  %y = torch.aten.mm %a, %b : !torch.vtensor<[196,64],f32>, !torch.vtensor<[64,128],f32> -> !torch.vtensor<[196,128],f32>
  return %y : !torch.vtensor<[196,128],f32>
}

// CHECK-LABEL: func.func @small(
// CHECK-NOT: torch.aten.cat
func.func @small(%a: !torch.vtensor<[197,8],f32>, %b: !torch.vtensor<[8,16],f32>) -> !torch.vtensor<[197,16],f32> {
  %y = torch.aten.mm %a, %b : !torch.vtensor<[197,8],f32>, !torch.vtensor<[8,16],f32> -> !torch.vtensor<[197,16],f32>
  return %y : !torch.vtensor<[197,16],f32>
}

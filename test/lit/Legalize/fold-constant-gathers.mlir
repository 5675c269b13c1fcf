// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %s | FileCheck %s --implicit-check-not=index_select

// CHECK-LABEL: func.func @table(
// CHECK: torch.vtensor.literal(dense<[30, 10, 10, 40]>
func.func @table() -> !torch.vtensor<[4],si32> {
  %int0 = torch.constant.int 0
  %table = torch.vtensor.literal(dense<[10, 20, 30, 40, 50]> : tensor<5xsi32>) : !torch.vtensor<[5],si32>
  %at = torch.vtensor.literal(dense<[2, 0, 0, 3]> : tensor<4xsi64>) : !torch.vtensor<[4],si64>
  %y = torch.aten.index_select %table, %int0, %at : !torch.vtensor<[5],si32>, !torch.int, !torch.vtensor<[4],si64> -> !torch.vtensor<[4],si32>
  return %y : !torch.vtensor<[4],si32>
}

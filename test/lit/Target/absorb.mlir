// How far a matmul takes in permutes at each level.
// RUN: torch-mlir-opt --torch-fold-permutes=absorb=none %s | FileCheck %s --check-prefixes=CHECK,NONE,KEPT --implicit-check-not=aten.permute
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --check-prefixes=CHECK,SWAPPED,KEPT --implicit-check-not=aten.permute
// RUN: torch-mlir-opt --torch-fold-permutes=absorb=all %s | FileCheck %s --check-prefixes=CHECK,SWAPPED,ALL --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @product_of_activations(
// NONE-COUNT-3: torch.aten.permute
// SWAPPED: torch.aten.mm %arg1, %arg0
func.func @product_of_activations(%x: !torch.vtensor<[2,3],f32>, %y: !torch.vtensor<[4,2],f32>) -> !torch.vtensor<[4,3],f32> {
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %a = torch.aten.permute %x, %list_1_0 : !torch.vtensor<[2,3],f32>, !torch.list<int> -> !torch.vtensor<[3,2],f32>
  %b = torch.aten.permute %y, %list_1_0 : !torch.vtensor<[4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,4],f32>
  %product = torch.aten.mm %a, %b : !torch.vtensor<[3,2],f32>, !torch.vtensor<[2,4],f32> -> !torch.vtensor<[3,4],f32>
  %back = torch.aten.permute %product, %list_1_0 : !torch.vtensor<[3,4],f32>, !torch.list<int> -> !torch.vtensor<[4,3],f32>
  return %back : !torch.vtensor<[4,3],f32>
}

// CHECK-LABEL: func.func @product_with_a_weight(
// KEPT-COUNT-2: torch.aten.permute
// ALL: %[[WEIGHT:.*]] = torch.vtensor.literal(dense<{{\[+}}1, 4], [2, 5], [3, 6]]>
// ALL: torch.aten.mm %[[WEIGHT]], %arg0
func.func @product_with_a_weight(%x: !torch.vtensor<[2,5],si64>) -> !torch.vtensor<[3,5],si64> {
  %weight = torch.vtensor.literal(dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xsi64>) : !torch.vtensor<[2,3],si64>
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %rows = torch.aten.permute %x, %list_1_0 : !torch.vtensor<[2,5],si64>, !torch.list<int> -> !torch.vtensor<[5,2],si64>
  %product = torch.aten.mm %rows, %weight : !torch.vtensor<[5,2],si64>, !torch.vtensor<[2,3],si64> -> !torch.vtensor<[5,3],si64>
  %back = torch.aten.permute %product, %list_1_0 : !torch.vtensor<[5,3],si64>, !torch.list<int> -> !torch.vtensor<[3,5],si64>
  return %back : !torch.vtensor<[3,5],si64>
}

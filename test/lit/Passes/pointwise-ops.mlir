// RUN: torch-mlir-opt --torch-fold-permutes=absorb=all %s | FileCheck %s --check-prefix=ALL
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --check-prefix=AUTO
// RUN: torch-mlir-opt --torch-fold-permutes=pointwise-ops=mine.swish %s | FileCheck %s --check-prefix=DECLARED
// RUN: torch-mlir-opt --torch-fold-permutes="target=tosa channels-last-io" %s | FileCheck %s --check-prefix=NHWC

// AUTO-LABEL: func.func @linear_over_channels(
// AUTO-COUNT-2: torch.aten.permute
// ALL-LABEL: func.func @linear_over_channels(
// ALL: torch.aten.mm %{{.*}}, %arg0
// ALL-NEXT: return
func.func @linear_over_channels(%x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[3,5],f32> {
  %c = torch.vtensor.literal(dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>) : !torch.vtensor<[2,3],f32>
  %0 = torch.aten.t %x : !torch.vtensor<[2,5],f32> -> !torch.vtensor<[5,2],f32>
  %1 = torch.aten.mm %0, %c : !torch.vtensor<[5,2],f32>, !torch.vtensor<[2,3],f32> -> !torch.vtensor<[5,3],f32>
  %2 = torch.aten.t %1 : !torch.vtensor<[5,3],f32> -> !torch.vtensor<[3,5],f32>
  return %2 : !torch.vtensor<[3,5],f32>
}

// DECLARED-LABEL: func.func @custom(
// DECLARED: torch.operator "mine.swish"(%arg0)
// DECLARED-NEXT: return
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

// AUTO: func.func @image(%arg0: !torch.vtensor<[1,2,3,4],f32>)
// NHWC: func.func @image(%arg0: !torch.vtensor<[1,3,4,2],f32>) -> !torch.vtensor<[1,3,4,2],f32>
// NHWC-NOT: torch.aten.permute
func.func @image(%x: !torch.vtensor<[1,2,3,4],f32>) -> !torch.vtensor<[1,2,3,4],f32> {
  %0 = torch.aten.relu %x : !torch.vtensor<[1,2,3,4],f32> -> !torch.vtensor<[1,2,3,4],f32>
  return %0 : !torch.vtensor<[1,2,3,4],f32>
}

// RUN: torch-mlir-opt --torch-decompose-channel-shuffle=prelus %s | FileCheck %s
// RUN: torch-mlir-opt --torch-decompose-channel-shuffle="prelus legal-ops=aten.prelu" %s | FileCheck %s --check-prefix=LEGAL

// CHECK-LABEL: func.func @weight_goes_along_dim_1(
// CHECK: %[[WEIGHT:.*]] = torch.aten.unsqueeze %arg1{{.*}} -> !torch.vtensor<[3,1],f32>
// CHECK: torch.aten.mul.Tensor %arg0, %[[WEIGHT]]
// CHECK: torch.aten.where.self
// LEGAL-LABEL: func.func @weight_goes_along_dim_1(
// LEGAL-NEXT: torch.aten.prelu
func.func @weight_goes_along_dim_1(%x: !torch.vtensor<[2,3,3],f32>, %w: !torch.vtensor<[3],f32>) -> !torch.vtensor<[2,3,3],f32> {
  %0 = torch.aten.prelu %x, %w : !torch.vtensor<[2,3,3],f32>, !torch.vtensor<[3],f32> -> !torch.vtensor<[2,3,3],f32>
  return %0 : !torch.vtensor<[2,3,3],f32>
}

// CHECK-LABEL: func.func @rank_2_is_left_to_the_stock_pattern(
// CHECK-NEXT: torch.aten.prelu
func.func @rank_2_is_left_to_the_stock_pattern(%x: !torch.vtensor<[2,3],f32>, %w: !torch.vtensor<[3],f32>) -> !torch.vtensor<[2,3],f32> {
  %0 = torch.aten.prelu %x, %w : !torch.vtensor<[2,3],f32>, !torch.vtensor<[3],f32> -> !torch.vtensor<[2,3],f32>
  return %0 : !torch.vtensor<[2,3],f32>
}

// ONNX's slope goes along the last dim, as the stock pattern has it.
// CHECK-LABEL: func.func @from_onnx(
// CHECK-NEXT: torch.aten.prelu
func.func @from_onnx(%x: !torch.vtensor<[2,3,3],f32>, %w: !torch.vtensor<[3],f32>) -> !torch.vtensor<[2,3,3],f32> attributes {torch.onnx_meta.opset_version = 19 : si64} {
  %0 = torch.aten.prelu %x, %w : !torch.vtensor<[2,3,3],f32>, !torch.vtensor<[3],f32> -> !torch.vtensor<[2,3,3],f32>
  return %0 : !torch.vtensor<[2,3,3],f32>
}

// Quantization takes any layout, and the axis of its scales follows.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @per_tensor(
// CHECK: %[[QUANTIZED:.*]] = torch.aten.quantize_per_tensor %arg0, {{.*}} -> !torch.vtensor<[2,3,4],!torch.qint8>
// CHECK: torch.aten.dequantize.self %[[QUANTIZED]]
func.func @per_tensor(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %float0.5 = torch.constant.float 0.5
  %int3 = torch.constant.int 3
  %int12 = torch.constant.int 12
  %quantized = torch.aten.quantize_per_tensor %moved, %float0.5, %int3, %int12 : !torch.vtensor<[3,4,2],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[3,4,2],!torch.qint8>
  %real = torch.aten.dequantize.self %quantized : !torch.vtensor<[3,4,2],!torch.qint8> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %real, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @per_channel_on_a_cube(
// CHECK: torch.aten.quantize_per_channel %arg0, %arg1, %arg2, %int1,
func.func @per_channel_on_a_cube(%x: !torch.vtensor<[3,3,3],f32>, %scales: !torch.vtensor<[3],f32>, %zeros: !torch.vtensor<[3],si64>) -> !torch.vtensor<[3,3,3],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  %int12 = torch.constant.int 12
  %quantized = torch.aten.quantize_per_channel %moved, %scales, %zeros, %int0, %int12 : !torch.vtensor<[3,3,3],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],si64>, !torch.int, !torch.int -> !torch.vtensor<[3,3,3],!torch.qint8>
  %real = torch.aten.dequantize.self %quantized : !torch.vtensor<[3,3,3],!torch.qint8> -> !torch.vtensor<[3,3,3],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %real, %list_2_0_1 : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  return %back : !torch.vtensor<[3,3,3],f32>
}

// RUN: torch-mlir-opt --torch-legalize-for-target --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --check-prefix=LINALG
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa --torch-backend-to-tosa-backend-pipeline %s | FileCheck %s --check-prefix=TOSA

// LINALG-LABEL: func.func @transposed_operand(
// LINALG: linalg.quantized_matmul
func.func @transposed_operand(%x: !torch.vtensor<[4,6],si8>) -> !torch.vtensor<[4,4],f32> {
  %scale = torch.constant.float 0.1
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %int1 : !torch.vtensor<[4,6],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,6],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[4,6],!torch.qint8> -> !torch.vtensor<[4,6],f32>
  %t = torch.aten.transpose.int %d, %int0, %int1 : !torch.vtensor<[4,6],f32>, !torch.int, !torch.int -> !torch.vtensor<[6,4],f32>
  %y = torch.aten.mm %d, %t : !torch.vtensor<[4,6],f32>, !torch.vtensor<[6,4],f32> -> !torch.vtensor<[4,4],f32>
  return %y : !torch.vtensor<[4,4],f32>
}

// LINALG-LABEL: func.func @convolution_of_nhwc(
// LINALG: linalg.conv_2d_{{.*}}_q
// TOSA-LABEL: func.func @convolution_of_nhwc(
// TOSA: tosa.conv2d {{.*}}acc_type = i32
func.func @convolution_of_nhwc(%x: !torch.vtensor<[1,4,5,2],si8>) -> !torch.vtensor<[1,4,5,2],f32> {
  %scale = torch.constant.float 0.1
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<[[[[1]], [[2]]], [[[3]], [[4]]]]> : tensor<2x2x1x1xsi8>) : !torch.vtensor<[2,2,1,1],si8>
  %wq = torch.aten._make_per_tensor_quantized_tensor %w, %scale, %int0 : !torch.vtensor<[2,2,1,1],si8>, !torch.float, !torch.int -> !torch.vtensor<[2,2,1,1],!torch.qint8>
  %wd = torch.aten.dequantize.self %wq : !torch.vtensor<[2,2,1,1],!torch.qint8> -> !torch.vtensor<[2,2,1,1],f32>
  %int2 = torch.constant.int 2
  %first = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %last = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %nchw = torch.aten.permute %x, %first : !torch.vtensor<[1,4,5,2],si8>, !torch.list<int> -> !torch.vtensor<[1,2,4,5],si8>
  %q = torch.aten._make_per_tensor_quantized_tensor %nchw, %scale, %int1 : !torch.vtensor<[1,2,4,5],si8>, !torch.float, !torch.int -> !torch.vtensor<[1,2,4,5],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[1,2,4,5],!torch.qint8> -> !torch.vtensor<[1,2,4,5],f32>
  %y = torch.aten.convolution %d, %wd, %none, %ones, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,2,4,5],f32>, !torch.vtensor<[2,2,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,2,4,5],f32>
  %nhwc = torch.aten.permute %y, %last : !torch.vtensor<[1,2,4,5],f32>, !torch.list<int> -> !torch.vtensor<[1,4,5,2],f32>
  return %nhwc : !torch.vtensor<[1,4,5,2],f32>
}

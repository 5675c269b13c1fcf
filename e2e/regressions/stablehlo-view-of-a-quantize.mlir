// lowering to stablehlo: lowering to stablehlo failed: failed to legalize operation 'torch.aten.quantize_per_tensor' that was explicitly marked illegal, at -:13
// form=backend target=stablehlo absorb=none any_size=False
module {
  func.func @main(%arg0: !torch.vtensor<[4,4,4,4],f32>) -> !torch.vtensor<[1,1,4,1],f32> attributes {torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 21 : si64, torch.onnx_meta.producer_name = "", torch.onnx_meta.producer_version = ""} {
    %float1.250000e-01 = torch.constant.float 1.250000e-01
    %int0 = torch.constant.int 0
    %true = torch.constant.bool true
    %int12 = torch.constant.int 12
    %int3 = torch.constant.int 3
    %int1 = torch.constant.int 1
    %int2 = torch.constant.int 2
    %0 = torch.aten.transpose.int %arg0, %int1, %int2 : !torch.vtensor<[4,4,4,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,4,4,4],f32>
    %1 = torch.aten.transpose.int %0, %int2, %int3 : !torch.vtensor<[4,4,4,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,4,4,4],f32>
    %values, %indices = torch.aten.min.dim %1, %int3, %true : !torch.vtensor<[4,4,4,4],f32>, !torch.int, !torch.bool -> !torch.vtensor<[4,4,4,1],f32>, !torch.vtensor<[4,4,4,1],si64>
    %values_0, %indices_1 = torch.aten.min.dim %values, %int1, %true : !torch.vtensor<[4,4,4,1],f32>, !torch.int, !torch.bool -> !torch.vtensor<[4,1,4,1],f32>, !torch.vtensor<[4,1,4,1],si64>
    %values_2, %indices_3 = torch.aten.min.dim %values_0, %int0, %true : !torch.vtensor<[4,1,4,1],f32>, !torch.int, !torch.bool -> !torch.vtensor<[1,1,4,1],f32>, !torch.vtensor<[1,1,4,1],si64>
    %2 = torch.aten.quantize_per_tensor %values_2, %float1.250000e-01, %int2, %int12 : !torch.vtensor<[1,1,4,1],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[1,1,4,1],!torch.qint8>
    %3 = torch.aten.int_repr %2 : !torch.vtensor<[1,1,4,1],!torch.qint8> -> !torch.vtensor<[1,1,4,1],si8>
    %4 = torch.aten._make_per_tensor_quantized_tensor %3, %float1.250000e-01, %int2 : !torch.vtensor<[1,1,4,1],si8>, !torch.float, !torch.int -> !torch.vtensor<[1,1,4,1],!torch.qint8>
    %5 = torch.aten.dequantize.self %4 : !torch.vtensor<[1,1,4,1],!torch.qint8> -> !torch.vtensor<[1,1,4,1],f32>
    return %5 : !torch.vtensor<[1,1,4,1],f32>
  }
}

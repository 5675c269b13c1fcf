// running through tosa: result 0 has wrong values
// form=backend target=tosa absorb=auto any_size=True
module {
  func.func @main(%arg0: !torch.vtensor<[4,4,4],si8>) -> !torch.vtensor<[4,4,2],si32> attributes {torch.onnx_meta.ir_version = 10 : si64, torch.onnx_meta.opset_version = 21 : si64, torch.onnx_meta.producer_name = "", torch.onnx_meta.producer_version = ""} {
    %int4 = torch.constant.int 4
    %false = torch.constant.bool false
    %int2 = torch.constant.int 2
    %int1 = torch.constant.int 1
    %int0 = torch.constant.int 0
    %0 = torch.vtensor.literal(dense<[[[-19, 13]], [[17, 11]], [[-16, -6]], [[11, 0]]]> : tensor<4x1x2xsi8>) : !torch.vtensor<[4,1,2],si8>
    %none = torch.constant.none
    %float1.000000e00 = torch.constant.float 1.000000e+00
    %1 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
    %2 = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
    %3 = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
    %4 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %5 = torch.aten._make_per_tensor_quantized_tensor %arg0, %float1.000000e00, %int0 : !torch.vtensor<[4,4,4],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,4,4],!torch.qint8>
    %6 = torch.aten._make_per_tensor_quantized_tensor %0, %float1.000000e00, %int1 : !torch.vtensor<[4,1,2],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,1,2],!torch.qint8>
    %7 = torch.aten.convolution %5, %6, %none, %3, %1, %2, %false, %4, %int4 : !torch.vtensor<[4,4,4],!torch.qint8>, !torch.vtensor<[4,1,2],!torch.qint8>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[4,4,2],si32>
    return %7 : !torch.vtensor<[4,4,2],si32>
  }
}

// A permute between a dequantize and a pool joins the pool's own transpose.
// form=backend target=tosa absorb=all any_size=False
func.func @main(%arg0: !torch.vtensor<[6,2,4,2],si8>) -> !torch.vtensor<[4,2,3,1],f32> {
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %int2 = torch.constant.int 2
  %int12 = torch.constant.int 12
  %int0 = torch.constant.int 0
  %float1.250000e-01 = torch.constant.float 1.250000e-01
  %int3 = torch.constant.int 3
  %int-128 = torch.constant.int -128
  %int127 = torch.constant.int 127
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %0 = torch.quantized_decomposed.dequantize_per_tensor %arg0, %float1.250000e-01, %int3, %int-128, %int127, %int1, %none : !torch.vtensor<[6,2,4,2],si8>, !torch.float, !torch.int, !torch.int, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[6,2,4,2],f32>
  %1 = torch.aten.quantize_per_tensor %0, %float1.250000e-01, %int0, %int12 : !torch.vtensor<[6,2,4,2],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[6,2,4,2],!torch.qint8>
  %2 = torch.aten.int_repr %1 : !torch.vtensor<[6,2,4,2],!torch.qint8> -> !torch.vtensor<[6,2,4,2],si8>
  %3 = torch.aten._make_per_tensor_quantized_tensor %2, %float1.250000e-01, %int0 : !torch.vtensor<[6,2,4,2],si8>, !torch.float, !torch.int -> !torch.vtensor<[6,2,4,2],!torch.qint8>
  %4 = torch.aten.dequantize.self %3 : !torch.vtensor<[6,2,4,2],!torch.qint8> -> !torch.vtensor<[6,2,4,2],f32>
  %5 = torch.aten.transpose.int %4, %int0, %int2 : !torch.vtensor<[6,2,4,2],f32>, !torch.int, !torch.int -> !torch.vtensor<[4,2,6,2],f32>
  %6 = torch.prim.ListConstruct %int3, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %7 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %8 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %9 = torch.aten.avg_pool2d %5, %6, %7, %8, %false, %true, %none : !torch.vtensor<[4,2,6,2],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[4,2,3,1],f32>
  return %9 : !torch.vtensor<[4,2,3,1],f32>
}

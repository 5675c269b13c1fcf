// StableHLO cannot transpose between a quantize and its dequantize.
// form=raw target=stablehlo absorb=none any_size=False
func.func @main(%arg0: !torch.vtensor<[2,5,4,4],f32>) -> !torch.vtensor<[4,5,2,4],f32> {
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %0 = torch.prim.ListConstruct %int3, %int1, %int0, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.aten.permute %arg0, %0 : !torch.vtensor<[2,5,4,4],f32>, !torch.list<int> -> !torch.vtensor<[4,5,2,4],f32>
  %float1.250000e-01 = torch.constant.float 1.250000e-01
  %int12 = torch.constant.int 12
  %2 = torch.aten.quantize_per_tensor %1, %float1.250000e-01, %int3, %int12 : !torch.vtensor<[4,5,2,4],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[4,5,2,4],!torch.qint8>
  %3 = torch.aten.int_repr %2 : !torch.vtensor<[4,5,2,4],!torch.qint8> -> !torch.vtensor<[4,5,2,4],si8>
  %4 = torch.aten._make_per_tensor_quantized_tensor %3, %float1.250000e-01, %int3 : !torch.vtensor<[4,5,2,4],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,5,2,4],!torch.qint8>
  %5 = torch.aten.dequantize.self %4 : !torch.vtensor<[4,5,2,4],!torch.qint8> -> !torch.vtensor<[4,5,2,4],f32>
  return %5 : !torch.vtensor<[4,5,2,4],f32>
}

// A transpose of bytes needs the integer profile, which quantizing does not.
// form=raw target=tosa absorb=all any_size=True
func.func @main(%arg0: !torch.vtensor<[6,6,6],f32>) -> !torch.vtensor<[6,6,6],f32> {
  %int2 = torch.constant.int 2
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %0 = torch.prim.ListConstruct %int2, %int1, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.aten.permute %arg0, %0 : !torch.vtensor<[6,6,6],f32>, !torch.list<int> -> !torch.vtensor<[6,6,6],f32>
  %float1.250000e-01 = torch.constant.float 1.250000e-01
  %int12 = torch.constant.int 12
  %2 = torch.aten.quantize_per_tensor %1, %float1.250000e-01, %int0, %int12 : !torch.vtensor<[6,6,6],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[6,6,6],!torch.qint8>
  %3 = torch.aten.int_repr %2 : !torch.vtensor<[6,6,6],!torch.qint8> -> !torch.vtensor<[6,6,6],si8>
  %4 = torch.aten._make_per_tensor_quantized_tensor %3, %float1.250000e-01, %int0 : !torch.vtensor<[6,6,6],si8>, !torch.float, !torch.int -> !torch.vtensor<[6,6,6],!torch.qint8>
  %5 = torch.aten.dequantize.self %4 : !torch.vtensor<[6,6,6],!torch.qint8> -> !torch.vtensor<[6,6,6],f32>
  return %5 : !torch.vtensor<[6,6,6],f32>
}

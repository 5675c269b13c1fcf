// A relu right after a dequantize is fused, and TOSA has no lowering for that.
// form=backend target=tosa absorb=auto any_size=False
func.func @main(%arg0: !torch.vtensor<[2,3,2,3,3],si8>) -> !torch.vtensor<[2,3,3,2,3],f32> {
  %int-4 = torch.constant.int -4
  %int4 = torch.constant.int 4
  %int3 = torch.constant.int 3
  %int-3 = torch.constant.int -3
  %float1.250000e-01 = torch.constant.float 1.250000e-01
  %int0 = torch.constant.int 0
  %0 = torch.aten._make_per_tensor_quantized_tensor %arg0, %float1.250000e-01, %int0 : !torch.vtensor<[2,3,2,3,3],si8>, !torch.float, !torch.int -> !torch.vtensor<[2,3,2,3,3],!torch.qint8>
  %1 = torch.aten.dequantize.self %0 : !torch.vtensor<[2,3,2,3,3],!torch.qint8> -> !torch.vtensor<[2,3,2,3,3],f32>
  %2 = torch.prim.ListConstruct %int-3, %int3, %int4, %int0, %int-4 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %3 = torch.aten.permute %1, %2 : !torch.vtensor<[2,3,2,3,3],f32>, !torch.list<int> -> !torch.vtensor<[2,3,3,2,3],f32>
  %4 = torch.aten.relu %3 : !torch.vtensor<[2,3,3,2,3],f32> -> !torch.vtensor<[2,3,3,2,3],f32>
  return %4 : !torch.vtensor<[2,3,3,2,3],f32>
}

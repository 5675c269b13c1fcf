// The stock fusion sees through a transpose.int, but not through a permute.
// form=backend target=linalg absorb=auto any_size=False
func.func @main(%x: !torch.vtensor<[4,6],si8>) -> !torch.vtensor<[4,4],f32> {
  %float0.125 = torch.constant.float 0.125
  %int0 = torch.constant.int 0
  %quantized = torch.aten._make_per_tensor_quantized_tensor %x, %float0.125, %int0 : !torch.vtensor<[4,6],si8>, !torch.float, !torch.int -> !torch.vtensor<[4,6],!torch.qint8>
  %real = torch.aten.dequantize.self %quantized : !torch.vtensor<[4,6],!torch.qint8> -> !torch.vtensor<[4,6],f32>
  %int1 = torch.constant.int 1
  %columns = torch.aten.transpose.int %real, %int0, %int1 : !torch.vtensor<[4,6],f32>, !torch.int, !torch.int -> !torch.vtensor<[6,4],f32>
  %product = torch.aten.matmul %real, %columns : !torch.vtensor<[4,6],f32>, !torch.vtensor<[6,4],f32> -> !torch.vtensor<[4,4],f32>
  return %product : !torch.vtensor<[4,4],f32>
}

// The stock fusion crashes on a relu right after a quantize and a dequantize.
// form=backend target=linalg absorb=auto any_size=False
func.func @main(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %float0.125 = torch.constant.float 0.125
  %int0 = torch.constant.int 0
  %int12 = torch.constant.int 12
  %quantized = torch.aten.quantize_per_tensor %x, %float0.125, %int0, %int12 : !torch.vtensor<[2,3,4],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[2,3,4],!torch.qint8>
  %real = torch.aten.dequantize.self %quantized : !torch.vtensor<[2,3,4],!torch.qint8> -> !torch.vtensor<[2,3,4],f32>
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %real, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %relu = torch.aten.relu %moved : !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %relu, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

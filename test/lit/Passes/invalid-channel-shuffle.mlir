// RUN: torch-mlir-opt --torch-decompose-channel-shuffle --split-input-file --verify-diagnostics %s

func.func @no_groups(%x: !torch.vtensor<[1,6,5],f32>) -> !torch.vtensor<[1,6,5],f32> {
  %int0 = torch.constant.int 0
  // expected-error @below {{at least 1 group, but groups is 0}}
  %0 = torch.aten.channel_shuffle %x, %int0 : !torch.vtensor<[1,6,5],f32>, !torch.int -> !torch.vtensor<[1,6,5],f32>
  return %0 : !torch.vtensor<[1,6,5],f32>
}

// -----

func.func @negative_groups(%x: !torch.vtensor<[1,?,5],f32>) -> !torch.vtensor<[1,?,5],f32> {
  %int_minus2 = torch.constant.int -2
  // expected-error @below {{groups is -2}}
  %0 = torch.aten.channel_shuffle %x, %int_minus2 : !torch.vtensor<[1,?,5],f32>, !torch.int -> !torch.vtensor<[1,?,5],f32>
  return %0 : !torch.vtensor<[1,?,5],f32>
}

// -----

func.func @remainder(%x: !torch.vtensor<[1,6,5],f32>) -> !torch.vtensor<[1,6,5],f32> {
  %int4 = torch.constant.int 4
  // expected-error @below {{cannot split 6 channels into 4 groups}}
  %0 = torch.aten.channel_shuffle %x, %int4 : !torch.vtensor<[1,6,5],f32>, !torch.int -> !torch.vtensor<[1,6,5],f32>
  return %0 : !torch.vtensor<[1,6,5],f32>
}

// -----

func.func @matrix(%x: !torch.vtensor<[1,6],f32>) -> !torch.vtensor<[1,6],f32> {
  %int2 = torch.constant.int 2
  // expected-error @below {{the input has rank 2}}
  %0 = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6],f32>, !torch.int -> !torch.vtensor<[1,6],f32>
  return %0 : !torch.vtensor<[1,6],f32>
}

// -----

func.func @other_result(%x: !torch.vtensor<[1,6,5],f32>) -> !torch.vtensor<[1,5,6],f32> {
  %int2 = torch.constant.int 2
  // expected-error @below {{keeps the shape and dtype}}
  %0 = torch.aten.channel_shuffle %x, %int2 : !torch.vtensor<[1,6,5],f32>, !torch.int -> !torch.vtensor<[1,5,6],f32>
  return %0 : !torch.vtensor<[1,5,6],f32>
}

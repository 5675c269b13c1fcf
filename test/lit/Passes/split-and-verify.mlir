// Errors from the parser, from our passes and from stock passes are checked in one run.
// RUN: torch-mlir-opt --torch-decompose-channel-shuffle --torch-verify-backend-contract-no-decompositions \
// RUN:   --split-input-file --verify-diagnostics %s | FileCheck %s

func.func @parser() {
  // expected-error@below {{use of undeclared SSA value name}}
  return %missing : i32
}

// -----

func.func @ours(%x: !torch.vtensor<[1,6,4],f32>) -> !torch.vtensor<[1,6,4],f32> {
  %groups = torch.constant.int 4
  // expected-error@+1 {{6}}
  %0 = torch.aten.channel_shuffle %x, %groups : !torch.vtensor<[1,6,4],f32>, !torch.int -> !torch.vtensor<[1,6,4],f32>
  return %0 : !torch.vtensor<[1,6,4],f32>
}

// -----

// expected-error@+2 {{unsupported by backend contract}}
// expected-note@+1 {{this is likely due to}}
func.func @stock(%x: !torch.vtensor<*,f32>) {
  return
}

// -----

// CHECK-COUNT-3: {{^// -+$}}
// CHECK:         func.func @valid
func.func @valid() {
  return
}

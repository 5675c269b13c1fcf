#include "torch-layout/Torch/Readers.h"

namespace torch_layout::torch {

namespace {

bool isListLetter(char letter) { return letter == 'L' || letter == 'D'; }

/// Returns false if some operand is not what its letter says, or cannot be planned.
bool collectOperands(Dialect &dialect, ir::Operation op, std::string_view letters, Reading &reading) {
  bool complete = true;
  auto add = [&](ir::Value value, Slot slot) {
    if (dialect.tensorType(value) == nullptr)
      return false;
    reading.slots.push_back(slot);
    reading.operands.push_back(value);
    return true;
  };

  for (int index = 0; index < op.operandCount(); ++index) {
    ir::Value operand = op.operand(index);
    char letter = index < std::ssize(letters) ? letters[index] : '.';
    if (letter == 'q')
      continue;
    if (isListLetter(letter)) {
      bool open = isOperandList(dialect, operand);
      std::vector<ir::Value> items = open ? operand.definingOp().operands() : std::vector<ir::Value>();
      complete = complete && !items.empty();
      for (int item = 0; item < std::ssize(items); ++item)
        complete = add(items[item], {index, item}) && complete;
    } else if (add(operand, {index, -1})) {
      complete =
          complete && (letters.empty() || std::string_view("tdcxlrw").find(letter) != std::string_view::npos);
    } else {
      bool needsTensor = std::string_view("tdxlrw").find(letter) != std::string_view::npos;
      complete = complete && !needsTensor && (letter == 'c' ? isNone(operand) : !operand.type().isTensor());
    }
  }

  return complete;
}

/// Lists every tensor of the op. Returns false if some of them cannot be planned.
bool collectTensors(Dialect &dialect, ir::Operation op, Reading &reading) {
  const Row *row = reading.row != nullptr && reading.row->hasRule() ? reading.row : nullptr;
  bool complete = collectOperands(dialect, op, row != nullptr ? row->operands() : "", reading) &&
                  row != nullptr && op.resultCount() > 0;
  ir::Operation holder = op;
  if (complete && isListLetter(row->results().front())) {
    holder = onlyUnpack(op) ? onlyUnpack(op) : op;
    complete = holder != op && holder.resultCount() > 0;
  }
  for (ir::Value result : holder.results()) {
    if (dialect.tensorType(result) != nullptr)
      reading.results.push_back(result);
    else
      complete = false;
  }
  if (!complete && holder != op)
    reading.results.clear();
  return complete;
}

bool flagsHold(const Subject &subject) {
  std::string_view letters = subject.row.operands();
  for (int index = 0; index < std::ssize(letters); ++index) {
    ir::Value operand = subject.op.operand(index);
    if ((letters[index] == 'F' && constantInt(operand) != 0) ||
        (letters[index] == '1' && constantInt(operand) != 1) ||
        (letters[index] == 'M' && constantString(operand) != "constant"))
      return false;
  }
  return true;
}

bool readKind(const Subject &subject) {
  switch (subject.row.kind) {
  case Kind::Pointwise:
    return readPointwise(subject);
  case Kind::Pad:
    return readPad(subject);
  case Kind::Broadcast:
    return readBroadcast(subject);
  case Kind::Repeat:
    return readRepeat(subject);
  case Kind::Norm:
    return readNorm(subject);
  case Kind::Matmul:
    return readMatmul(subject);
  case Kind::Convolution:
    return readConvolution(subject);
  case Kind::Window:
    return readWindow(subject);
  default:
    return readAxisOp(subject);
  }
}

/// Keeps a target that cannot reshape dynamic sizes from needing to.
void forbidSplits(const Subject &subject) {
  auto isDynamic = [&](ir::Value value) { return !isStatic(subject.dialect.tensorType(value)->shape); };
  Reading &reading = subject.reading;
  if (std::ranges::none_of(reading.operands, isDynamic) && std::ranges::none_of(reading.results, isDynamic))
    return;
  Rule &rule = reading.rule;
  if (rule.arrangement != Arrangement::Any || rule.secondLoop >= 0 || subject.row.kind == Kind::Repeat ||
      subject.row.kind == Kind::Norm)
    rule.freeze();
  for (Loop &loop : rule.loops)
    loop.freedom = Freedom::Whole;
}

} // namespace

ir::Value Subject::operandWith(char letter) const {
  int index = row.operandWith(letter);
  return index < 0 ? ir::Value{} : op.operand(index);
}

bool isOperandList(Dialect &dialect, ir::Value list) {
  ir::Operation op = list.definingOp();
  return op && isListConstruct(op) && std::ranges::all_of(list.uses(), [&](ir::Use use) {
           const Row *row = dialect.rowOf(use.owner);
           return row != nullptr && row->hasRule() && use.owner.block() == op.block() &&
                  use.operand < std::ssize(row->operands()) && isListLetter(row->operands()[use.operand]);
         });
}

Reading readOp(Dialect &dialect, ir::Operation op) {
  Reading reading;
  reading.row = dialect.rowOf(op);
  if (collectTensors(dialect, op, reading)) {
    Subject subject{dialect, op, *reading.row, reading};
    reading.rule.arrangement = Arrangement::Any;
    reading.rule.maxRank = dialect.options().maxRank();
    reading.understood =
        flagsHold(subject) && readKind(subject) && reading.rule.loops.size() <= Order::kCapacity;
    if (reading.understood && !dialect.options().reshapesDynamicSizes())
      forbidSplits(subject);
  }
  if (!reading.understood)
    reading.rule = Rule::barrier(reading.operands.size(), reading.results.size());
  // A backend fuses a weight's transpose into the matmul, which then runs faster than on a folded one.
  reading.rule.keepsConstantPermutes =
      reading.row != nullptr && reading.row->kind == Kind::Matmul && dialect.options().target != Target::Tosa;
  return reading;
}

} // namespace torch_layout::torch

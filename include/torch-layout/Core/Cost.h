// What a plan is judged by.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

namespace torch_layout {

/// In order of weight: bytes of activations moved (times their costs), permutes of activations, permutes of
/// constants, and ops that change. They are packed into one integer, since the solver adds millions of them.
class Cost {
public:
  constexpr Cost() = default;

  static constexpr Cost copy(int64_t bytes) { return Cost(static_cast<Packed>(bytes) << (3 * kFieldBits)); }
  static constexpr Cost activationPermute(int64_t bytes) {
    return Cost(copy(bytes).packed + (Packed{1} << (2 * kFieldBits)));
  }
  static constexpr Cost constantPermute() { return Cost(Packed{1} << kFieldBits); }
  /// The cost of something that the target cannot run. It outweighs any bytes.
  static constexpr Cost violation() { return activationPermute(int64_t{1} << 50); }
  static constexpr Cost change() { return Cost(1); }
  static constexpr Cost forbidden() { return Cost(kLimit); }

  constexpr Cost withoutChanges() const { return Cost(packed >> kFieldBits << kFieldBits); }
  constexpr int64_t bytes() const { return static_cast<int64_t>(packed >> (3 * kFieldBits)); }

  constexpr Cost operator+(Cost other) const { return Cost(std::min(packed + other.packed, kLimit)); }
  constexpr Cost &operator+=(Cost other) { return *this = *this + other; }
  constexpr Cost operator*(int times) const {
    Cost total;
    for (int i = 0; i < times; ++i)
      total += *this;
    return total;
  }
  constexpr auto operator<=>(const Cost &) const = default;

private:
  __extension__ using Packed = unsigned __int128;
  static constexpr int kFieldBits = 22;
  static constexpr Packed kLimit = Packed{1} << 126;

  constexpr explicit Cost(Packed packed) : packed(packed) {}

  Packed packed = 0;
};

} // namespace torch_layout

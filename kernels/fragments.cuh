// One step of the bit product for one warp: 16 left rows by 8 right rows, over 256 samples.
//
// Lane 4g + t owns the counts of left rows g and g + 8 with right rows 2t and 2t + 1, in that order.
#ifndef GPUMDR_FRAGMENTS_CUH
#define GPUMDR_FRAGMENTS_CUH

#include "ptx.cuh"

// Ampere, Ada and Hopper multiply bits. Turing and Blackwell multiply only bytes, and older GPUs neither.
#define TENSOR_CORES (ARCHITECTURE >= 75)
#define BIT_PRODUCTS (ARCHITECTURE >= 80 && ARCHITECTURE < 100)

// A row's step is two vectors, and rows come in groups of 8.
constexpr int kRowVectors = 2, kGroupVectors = 16;

// In shared memory a group's last four rows have their halves swapped, so that the same half of all 8 rows
// falls in different banks.
INLINE u32 swizzled(u32 vector) { return vector ^ (vector >> 3 & 1); }

#if TENSOR_CORES

#include "bytes.cuh"

// A step has kRounds loads of fragments, and each of those serves kShifts products.
constexpr int kRounds = 1, kShifts = BIT_PRODUCTS ? 1 : 8;

using LeftFragment = uint4;
using RightFragment = uint2;

// The instruction wants the upper then the lower rows' first halves, and then their second halves.
INLINE LeftFragment load_left(const uint4* upper, int to_lower, u32 lane, int) {
  return load_four_matrices(upper + (lane / 8 % 2 * to_lower + swizzled(lane % 8 * kRowVectors + lane / 16)));
}

INLINE RightFragment load_right(const uint4* group, u32 lane, int) {
  return load_two_matrices(group + swizzled(lane % 8 * kRowVectors + lane / 8 % 2));
}

// A product of bytes takes one bit from each byte of the fragments.
INLINE void multiply(u32 (&counts)[4], LeftFragment left, RightFragment right, [[maybe_unused]] int shift) {
#if BIT_PRODUCTS
  mma_and_popc(counts, left, right);
#else
  const auto bytes = [&](u32 bits) { return bits >> shift & kLowBits; };
  multiply_bytes(counts, {bytes(left.x), bytes(left.y), bytes(left.z), bytes(left.w)},
                 {bytes(right.x), bytes(right.y)});
#endif
}

#else

// Each lane reads its own four rows, a quarter in each round.
constexpr int kRounds = 4, kShifts = 1;

struct LeftFragment {
  uint2 first, second;
};
using RightFragment = LeftFragment;

INLINE uint2 load_quarter(const uint4* group, u32 row, int round) {
  return reinterpret_cast<const uint2*>(group + swizzled(row * kRowVectors + round / 2))[round % 2];
}

INLINE LeftFragment load_left(const uint4* upper, int to_lower, u32 lane, int round) {
  return {load_quarter(upper, lane / 4, round), load_quarter(upper + to_lower, lane / 4, round)};
}

INLINE RightFragment load_right(const uint4* group, u32 lane, int round) {
  return {load_quarter(group, lane % 4 * 2, round), load_quarter(group, lane % 4 * 2 + 1, round)};
}

INLINE u32 shared_bits(uint2 a, uint2 b) { return __popc(a.x & b.x) + __popc(a.y & b.y); }

INLINE void multiply(u32 (&counts)[4], LeftFragment left, RightFragment right, int) {
  counts[0] += shared_bits(left.first, right.first);
  counts[1] += shared_bits(left.first, right.second);
  counts[2] += shared_bits(left.second, right.first);
  counts[3] += shared_bits(left.second, right.second);
}

#endif
#endif

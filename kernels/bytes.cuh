// The 8-bit product of tensor cores, for one warp: 16 left rows by 8 right rows, over 32 bytes.
//
// Lane 4g + t holds bytes 4t to 4t + 3 of each half of left rows g and g + 8, and of right row g. It owns the sums
// of those left rows with right rows 2t and 2t + 1.
#ifndef GPUMDR_BYTES_CUH
#define GPUMDR_BYTES_CUH

#include "ptx.cuh"

[[maybe_unused]] constexpr u32 kLowBits = 0x01010101;

// `left` is the upper then the lower row's first half, and then their second halves.
INLINE void multiply_bytes(u32 (&sums)[4], uint4 left, uint2 right) {
#if ARCHITECTURE >= 80
  mma_bytes(sums, left, right);
#else
  mma_bytes(sums[0], sums[1], left.x, right.x);
  mma_bytes(sums[2], sums[3], left.y, right.x);
  mma_bytes(sums[0], sums[1], left.z, right.y);
  mma_bytes(sums[2], sums[3], left.w, right.y);
#endif
}

#endif

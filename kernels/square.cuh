// A SNP's planes, where their rows and margins lie, and how a whole table follows from them. Macros: MISSING.
#ifndef GPUMDR_SQUARE_CUH
#define GPUMDR_SQUARE_CUH

#include "ptx.cuh"

// A SNP's planes are levels 1 and 2, and its missing calls.
constexpr int kPlanes = 2 + MISSING;

// The row of an item's first plane.
INLINE int first_row(u32 item) { return item / 8 * 8 * kPlanes + item % 8; }

// Where a lane keeps its four counts of [16 partners][pass][group of resamples][partner's plane].
INLINE long long margin_index(int partner, int pass, int n_passes, int resample, int n_resamples, int lane) {
  return (((long long)(partner / 16) * n_passes + pass) * (n_resamples / 8) + resample / 8) * kPlanes * 32 + lane;
}

// [anchor's plane + 1][partner's plane + 1], where index 0 stands for every sample.
struct Square {
  u32 at[kPlanes + 1][kPlanes + 1];

  // Afterwards index 0 stands for level 0, and the first three rows and columns are the complete cases.
  INLINE void subtract() {
#pragma unroll
    for (int i = 0; i <= kPlanes; ++i)
#pragma unroll
      for (int j = 1; j <= kPlanes; ++j) at[i][0] -= at[i][j];
#pragma unroll
    for (int j = 0; j < 3; ++j)
#pragma unroll
      for (int i = 1; i <= kPlanes; ++i) at[0][j] -= at[i][j];
  }

  template <class Count>
  static INLINE Square of(Count count) {
    Square square;
#pragma unroll
    for (int i = 0; i <= kPlanes; ++i)
#pragma unroll
      for (int j = 0; j <= kPlanes; ++j) square.at[i][j] = count(i, j);
    square.subtract();
    return square;
  }
};

#endif

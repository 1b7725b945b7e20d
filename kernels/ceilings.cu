// The GPU's own limits, for benchmarks/gpu.py. With MEMORY the blocks read a buffer round and round;
// otherwise each warp multiplies the same fragments n_repeats times.
#include "fragments.cuh"

struct Arguments {
  const u32* words;
  u32* sums;  // [thread], which keeps the work from being optimised away
  int n_repeats;
  u32 n_vectors;  // of `words`: a power of two, at least 256
};

extern "C" __global__ void __launch_bounds__(256) ceilings(const Arguments a) {
  const uint4* vectors = reinterpret_cast<const uint4*>(a.words);
  u32 sum = 0;
  if constexpr (MEMORY) {
#pragma unroll 8
    for (int repeat = 0; repeat < a.n_repeats; ++repeat) {
      const uint4 words =
          vectors[((repeat * gridDim.x + blockIdx.x) * 256 + threadIdx.x) & (a.n_vectors - 1)];
      sum += words.x ^ words.y ^ words.z ^ words.w;
    }
  } else {
    constexpr int kChains = 8;
    uint4* rows = shared_memory<256>();
    rows[threadIdx.x] = vectors[threadIdx.x];
    __syncthreads();
    RightFragment right[kChains];
#pragma unroll
    for (int chain = 0; chain < kChains; ++chain)
      right[chain] = load_right(rows + chain * kGroupVectors, threadIdx.x % 32, 0);
    u32 counts[kChains][4] = {};
    for (int round = 0; round < a.n_repeats * kRounds; ++round) {
      const LeftFragment left = load_left(rows, kGroupVectors, threadIdx.x % 32, round % kRounds);
#pragma unroll
      for (int product = 0; product < kChains * kShifts; ++product)
        multiply(counts[product % kChains], left, right[product % kChains], product / kChains);
    }
#pragma unroll
    for (int place = 0; place < 4 * kChains; ++place) sum += counts[place / 4][place % 4];
  }
  a.sums[blockIdx.x * 256 + threadIdx.x] = sum;
}

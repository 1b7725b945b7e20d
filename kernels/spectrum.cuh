// What the kernels for a group of permutations share. The host's side is in backends/cuda/terms.py.
//
// A sample's value under element p is its orbit's mean, plus terms coefficient * (-1)^popcount(p & word). A *bucket*
// is the sum of one word's coefficients over a cell's samples. The Walsh-Hadamard transform of a cell's 1,024
// buckets is then its sum under every element.
//
// An operand is [step][row][8 words] as for the bit product, but with a term in each place. Bit j of its bytes makes
// up *list* j of a step: 32 terms, which one 8-bit product adds up. Coefficients have a low and a high byte.
#ifndef GPUMDR_SPECTRUM_CUH
#define GPUMDR_SPECTRUM_CUH

#include "bytes.cuh"
#include "square.cuh"

constexpr int kElements = 1024, kLists = 8, kWarps = 8;

// A thread holds its cells' sums under kHeld elements. With missing calls it has more cells, so a block takes only
// one of two *halves* of the elements.
constexpr int kHalves = kPlanes == 2 ? 1 : 2, kHeld = 32 / kHalves, kPack = kHeld / kWarps;

// Stored buckets are [anchor][8 partners][anchor's plane][partner's plane][run][partner][list].
constexpr int kRuns = kElements / kLists, kCellWords = 8 * kElements;

INLINE int warp() { return int(threadIdx.x / 32); }
INLINE int lane() { return int(threadIdx.x % 32); }

// This lane's quarter of a row, in the first step.
INLINE const uint2* quarter(const u32* operand, int row) {
  return reinterpret_cast<const uint2*>(operand) + (4 * row + lane() % 4);
}

// Masking alone leaves a list's bytes at 2^list rather than 1. `from_bytes` divides that out.
INLINE uint4 list_bytes(uint2 upper, uint2 lower, int list) {
  const u32 mask = kLowBits << list;
  return {upper.x & mask, lower.x & mask, upper.y & mask, lower.y & mask};
}

INLINE u32 from_bytes(u32 low, u32 high, int list) { return (int(low) >> list) + (high << (8 - list)); }

// The transform's stages for the bits of an index from kFirst up. Sums may wrap around on the way.
template <int kFirst, int kSize>
INLINE void butterflies(u32 (&values)[kSize]) {
  if constexpr (kFirst < kSize) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (i & kFirst) continue;
      const u32 first = values[i], second = values[i + kFirst];
      values[i] = first + second, values[i + kFirst] = first - second;
    }
    butterflies<2 * kFirst>(values);
  }
}

// Neighbouring elements, which move together.
struct alignas(4 * kPack) Pack {
  u32 at[kPack];
};

// A block's sums for one plane of one anchor with 8 partners. Lane 4g + t has partner g.
//
// The ten stages of the transform are shared out: two (three, for a half) come with the buckets, five (four) run in
// a thread's registers, and the last three follow an exchange between the warps.
class Spectrum {
 public:
  using Sums = u32[kPlanes][kHeld];  // [partner's plane][pack * kPack + place]

  const u32* partners;
  const u32* coefficients;
  int partner_rows, first_partner, n_rounds, half;

  // The first element of one of this thread's packs.
  INLINE int element(int pack) const { return (((half * kWarps + pack) * kWarps + warp()) * 4 + lane() % 4) * kPack; }

  // For few samples. A list holds several words' terms, and the product's columns give them the signs of four
  // elements. Without an anchor, every sample counts.
  INLINE void multiply(Sums& sums, const uint2* anchor, int anchor_rows) const {
    constexpr int kSteps = kHeld / kLists;
#pragma unroll
    for (int i = 0; i < kPlanes * kHeld; ++i) sums[i / kHeld][i % kHeld] = 0;
    const uint2* partner = quarter(partners, first_row(first_partner + lane() / 4));
    const uint4* signed_bytes = reinterpret_cast<const uint4*>(coefficients) + (half * 128 + lane());
#pragma unroll 1
    for (int round = 0; round < n_rounds; ++round) {
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        const int step = (round * kWarps + warp()) * kSteps + i;
        const uint2 carriers = anchor ? load_vector(anchor + step * anchor_rows * 4) : uint2{~0u, ~0u};
        uint2 cells[kPlanes + kPlanes % 2] = {};
#pragma unroll
        for (int plane = 0; plane < kPlanes; ++plane) {
          const uint2 bits = load_vector(partner + (step * partner_rows + 8 * plane) * 4);
          cells[plane] = {bits.x & carriers.x, bits.y & carriers.y};
        }
#pragma unroll
        for (int list = 0; list < kLists; ++list) {
          const uint4 two = load_vector(signed_bytes + (step * kHalves * 128 + list / 2 * 32));
          add_list(sums, i * kLists + list, cells, list % 2 ? uint2{two.z, two.w} : uint2{two.x, two.y});
        }
      }
    }
  }

  // For many samples: what buckets.cu stored for this plane of the anchor.
  INLINE void load(Sums& sums, const u32* buckets) const {
    const uint2* first = reinterpret_cast<const uint2*>(buckets) + (warp() * kRuns / kWarps * 32 + lane());
#pragma unroll
    for (int plane = 0; plane < kPlanes; ++plane)
#pragma unroll
      for (int i = 0; i < kHeld; ++i) {
        const uint2 two = load_vector(first + (plane * kCellWords / 2 + i * kHalves / 2 * 32));
        sums[plane][i] = (kHalves == 2 ? half : i % 2) ? two.y : two.x;
      }
  }

  // From one cell's buckets to its sums. No element moves the orbits' means, so they join word 0.
  static INLINE void transform(u32 (&sums)[kHeld], u32 means) {
    if (warp() == 0) sums[0] += means;
    butterflies<1>(sums);
    Pack* packs = reinterpret_cast<Pack*>(shared_memory<kWarps * kWarps * 32 * kPack / 4>()) + lane();
    __syncthreads();  // the previous cell's readers are done
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      Pack pack;
#pragma unroll
      for (int place = 0; place < kPack; ++place) pack.at[place] = sums[other * kPack + place];
      packs[(other * kWarps + warp()) * 32] = pack;
    }
    __syncthreads();
#pragma unroll
    for (int other = 0; other < kWarps; ++other) {
      const Pack pack = packs[(warp() * kWarps + other) * 32];
#pragma unroll
      for (int place = 0; place < kPack; ++place) sums[other * kPack + place] = pack.at[place];
    }
    butterflies<kPack>(sums);
  }

 private:
  static INLINE void add_list(Sums& sums, int index, const uint2* cells, uint2 right) {
    const int list = index % kLists;
#pragma unroll
    for (int plane = 0; plane < kPlanes; plane += 2) {
      u32 bytes[4] = {};
      multiply_bytes(bytes, list_bytes(cells[plane], cells[plane + 1], list), right);
      sums[plane][index] += from_bytes(bytes[0], bytes[1], list);
      if (plane + 1 < kPlanes) sums[plane + 1][index] += from_bytes(bytes[2], bytes[3], list);
    }
  }
};

// The passes in which the bit product counts what no element changes.
enum FixedPass { kSizes, kPositiveMeans, kNegativeMeans, kFixedPasses };

#endif

// The buckets of a study with many samples, as 8-bit matrix products of partners by anchors. See spectrum.cuh.
//
// Here a list has a single word's terms, and a *run* of steps has eight words. Macros: MISSING.
// A block takes 64 partners by 32 anchors (x), one cell (y) and one run (z). A warp has 32 by 8 of those pairs.
#include "spectrum.cuh"

struct Arguments {
  const u32* partners;
  const u32* anchors;       // or null for one anchor, whose first plane has every sample
  const u32* coefficients;  // [step][list][quarter][low byte, high byte][8 terms]
  u32* buckets;
  int partner_rows;
  int anchor_rows;
  int n_partners;  // whole blocks
  int n_anchors;
  int n_rounds;  // the steps in a run
};

constexpr int kTiles = 2;  // of 16 partners

// Each byte of `bytes` whose term is in the anchor's plane, and otherwise 0.
INLINE u32 where(u32 carriers, int list, u32 bytes) { return (carriers >> list & kLowBits) * 255 & bytes; }

// The first stages of the transform, over the words of a run.
INLINE void store(u32 (&words)[kLists], u32* to) {
  butterflies<kHalves == 2 ? 1 : 2>(words);
  reinterpret_cast<uint4*>(to)[0] = {words[0], words[1], words[2], words[3]};
  reinterpret_cast<uint4*>(to)[1] = {words[4], words[5], words[6], words[7]};
}

extern "C" __global__ void __launch_bounds__(32 * kWarps) buckets(const Arguments a) {
  const int across = a.n_partners / 64, cell = blockIdx.y, run = blockIdx.z;
  const int first_partner = blockIdx.x % across * 64 + warp() % 2 * 32;
  const int first_anchor = blockIdx.x / across * 32 + warp() / 2 * 8;
  if (first_anchor >= a.n_anchors) return;
  const uint2* partner = quarter(a.partners, first_row(first_partner + lane() / 4) + 8 * (cell % kPlanes));
  const int anchor_row = first_row(first_anchor + lane() / 4) + 8 * (cell / kPlanes);
  u32 low[kTiles][kLists][4] = {}, high[kTiles][kLists][4] = {};
#pragma unroll 1
  for (long long step = run * a.n_rounds; step < (run + 1) * a.n_rounds; ++step) {
    const uint2 carriers =
        a.anchors ? load_vector(quarter(a.anchors, anchor_row) + step * a.anchor_rows * 4) : uint2{~0u, ~0u};
    uint2 rows[2 * kTiles];
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) rows[i] = load_vector(partner + (step * a.partner_rows + i * 8 * kPlanes) * 4);
#pragma unroll
    for (int list = 0; list < kLists; ++list) {
      const uint4 bytes =
          load_vector(reinterpret_cast<const uint4*>(a.coefficients) + ((step * kLists + list) * 4 + lane() % 4));
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const uint4 left = list_bytes(rows[2 * tile], rows[2 * tile + 1], list);
        multiply_bytes(low[tile][list], left, {where(carriers.x, list, bytes.x), where(carriers.y, list, bytes.y)});
        multiply_bytes(high[tile][list], left, {where(carriers.x, list, bytes.z), where(carriers.y, list, bytes.w)});
      }
    }
  }
#pragma unroll
  for (int pair = 0; pair < 4 * kTiles; ++pair) {
    const int tile = pair / 4, place = pair % 4, anchor = first_anchor + lane() % 4 * 2 + place % 2;
    if (anchor >= a.n_anchors) continue;
    u32 words[kLists];
#pragma unroll
    for (int list = 0; list < kLists; ++list)
      words[list] = from_bytes(low[tile][list][place], high[tile][list][place], list);
    const long long eight = anchor * (a.n_partners / 8) + first_partner / 8 + pair / 2;
    store(words, a.buckets + (eight * kPlanes * kPlanes + cell) * kCellWords + (run * 8 + lane() / 4) * kLists);
  }
}

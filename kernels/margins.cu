// Each partner's own counts under each resample, which complete the tables of all its anchors.
// Macros: MISSING. A block takes 64 partners (x) by 64 resamples (y).
#include "product.cuh"
#include "square.cuh"

struct Arguments {
  const u32* left;
  const u32* right;
  const int* left_steps;
  const int* run_starts;
  const int* pass_starts;  // [pass + 1], in runs
  u32* margins;            // see margin_index
  int left_rows;
  int n_resamples;
  int n_passes;
};

constexpr int kGroups = 8;
using Counter = Product<kPlanes, 1, kGroups, 1, false>;

extern "C" __global__ void __launch_bounds__(Counter::kThreads, 2) margins(const Arguments a) {
  const int first_partner = blockIdx.x * kBlockPartners, first_resample = blockIdx.y * Counter::kTileItems;
  Counter counter({a.left, a.right, a.left_rows, a.n_resamples, a.left_steps, a.run_starts}, first_partner,
                  first_resample, 1, a.pass_starts[a.n_passes]);
  for (int pass = 0; pass < a.n_passes; ++pass) {
    Counter::Counts counts;
    counter.count(&counts, a.pass_starts[pass + 1] - a.pass_starts[pass]);
    uint4* to = reinterpret_cast<uint4*>(a.margins) +
                margin_index(first_partner + Counter::warp_partner(), pass, a.n_passes, first_resample,
                             a.n_resamples, Counter::lane());
#pragma unroll
    for (int fragment = 0; fragment < kGroups * kPlanes; ++fragment) {
      const u32(&four)[4] = counts[fragment % kPlanes][fragment / kPlanes];
      to[32 * fragment] = {four[0], four[1], four[2], four[3]};
    }
  }
}

// Each SNP's own sums under every element of a group, which complete the tables of its pairs. See spectrum.cuh.
// Macros: MISSING. A block takes one half of the elements (x) by 8 SNPs (y).
#include "spectrum.cuh"

struct Arguments {
  const u32* snps;
  const u32* coefficients;
  const u32* buckets;  // or null, to form them here
  const u32* fixed;    // [FixedPass][row]
  u32* sums;           // [SNP][plane][element]
  int n_rows;
  int n_rounds;
};

extern "C" __global__ void __launch_bounds__(32 * kWarps) snp_sums(const Arguments a) {
  const Spectrum spectrum = {a.snps, a.coefficients, a.n_rows, int(8 * blockIdx.y), a.n_rounds, int(blockIdx.x)};
  const int snp = spectrum.first_partner + lane() / 4;
  Spectrum::Sums sums;
  if (a.buckets)
    spectrum.load(sums, a.buckets + (long long)blockIdx.y * kPlanes * kPlanes * kCellWords);
  else
    spectrum.multiply(sums, nullptr, 0);
#pragma unroll
  for (int plane = 0; plane < kPlanes; ++plane) {
    const u32* fixed = a.fixed + (first_row(snp) + 8 * plane);
    Spectrum::transform(sums[plane], fixed[kPositiveMeans * a.n_rows] - fixed[kNegativeMeans * a.n_rows]);
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      a.sums[(snp * kPlanes + plane) * kElements + spectrum.element(i / kPack) + i % kPack] = sums[plane][i];
  }
}

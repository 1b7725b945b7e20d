// Whole tables of listed combinations. A thread counts the last SNP's three levels, within one class and one
// cell of the other SNPs. Neighbouring threads read the same rows. Macros: ORDER.
#include "bits.cuh"

struct Arguments {
  const u32* genotypes;     // [SNP][low bit, high bit][word]
  const u32* classes;       // [resample][class][word]
  const int* combinations;  // [entry][ORDER]
  const int* resamples;     // [entry]
  int* counts;              // [entry][class][cell]
  int n_entries;
  int n_classes;
  int n_words;
};

constexpr int kPrefixCells = ORDER == 1 ? 1 : ORDER == 2 ? 3 : ORDER == 3 ? 9 : ORDER == 4 ? 27 : 81;

// The members at one level of a SNP, where a missing call has both bits set.
INLINE uint4 at_level(uint4 members, uint4 low, uint4 high, int level) {
  const u32 flip_low = level == 1 ? 0 : ~0u, flip_high = level == 2 ? 0 : ~0u;
  const auto keep = [&](u32 word, u32 l, u32 h) { return word & (l ^ flip_low) & (h ^ flip_high); };
  return {keep(members.x, low.x, high.x), keep(members.y, low.y, high.y), keep(members.z, low.z, high.z),
          keep(members.w, low.w, high.w)};
}

extern "C" __global__ void __launch_bounds__(128) tabulate(const Arguments a) {
  const int thread = blockIdx.x * 128 + threadIdx.x, table = thread / kPrefixCells;
  const int entry = table / a.n_classes, n_vectors = a.n_words / 4;
  if (entry >= a.n_entries) return;
  const uint4* members = reinterpret_cast<const uint4*>(a.classes) +
                         ((long long)a.resamples[entry] * a.n_classes + table % a.n_classes) * n_vectors;
  const uint4* snps[ORDER];
  int levels[ORDER];
#pragma unroll
  for (int place = ORDER - 1, cell = 3 * (thread % kPrefixCells); place >= 0; --place, cell /= 3) {
    snps[place] = reinterpret_cast<const uint4*>(a.genotypes) +
                  (long long)a.combinations[entry * ORDER + place] * 2 * n_vectors;
    levels[place] = cell % 3;
  }
  const uint4* last = snps[ORDER - 1];
  int counts[3] = {};
  for (int vector = 0; vector < n_vectors; ++vector) {
    uint4 inside = members[vector];
#pragma unroll
    for (int place = 0; place < ORDER - 1; ++place)
      inside = at_level(inside, snps[place][vector], snps[place][n_vectors + vector], levels[place]);
#pragma unroll
    for (int level = 0; level < 3; ++level)
      counts[level] += count_bits(at_level(inside, last[vector], last[n_vectors + vector], level));
  }
#pragma unroll
  for (int level = 0; level < 3; ++level) a.counts[3LL * thread + level] = counts[level];
}

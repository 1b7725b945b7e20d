// Bound the tables of pairs under all 1,024 elements of a group at once. See spectrum.cuh.
//
// Macros: BOUND and MAIN_EFFECT (as in tables/screens.py), MISSING, and STORED if buckets.cu has formed the buckets.
// With both ways of getting them in one kernel, missing calls would overflow a thread's registers.
// A block takes one half of the elements for one anchor (x) by 8 partners (y).
#include "chosen_bound.cuh"
#include "spectrum.cuh"
#include "survivor.cuh"

// Anchors and partners are counted from the start of their operands.
struct Arguments {
  const u32* partners;
  const u32* anchors;
  const u32* coefficients;
  const u32* buckets;           // of this launch's pairs, if STORED
  const u32* pair_fixed;        // each FixedPass, laid out as margins with the anchors' rows in place of resamples
  const u32* partner_fixed;     // [FixedPass][row]
  const u32* anchor_fixed;      // likewise
  const u32* partner_sums;      // [SNP][plane][element]
  const u32* anchor_sums;       // likewise
  const float* partner_losses;  // [SNP]: the most squares that its missing calls take away
  const float* anchor_losses;   // likewise
  const float* thresholds;      // [element]
  const int* resamples;         // [element], or -1 if the tile does not have it
  const TrainingSet* set;
  Survivor* survivors;
  u32* n_found;
  u32 capacity;
  int partner_rows;
  int anchor_rows;
  int n_rounds;
  float error;
  int launch_partner;  // where this launch starts
  int launch_anchor;
  int partner_start;  // where the tile starts and stops
  int partner_stop;
  int anchor_start;
  int first_partner;  // in the scan order, of the operands' first
  int first_anchor;
  int anchor_step;
};

constexpr bool kMissing = MISSING, kContinuous = BOUND == 1;
constexpr int kCaseBits = 4;  // a case has the value 16, so that the means of orbits of 16 are whole

// Few entries get as far as the whole bound of a continuous trait, so it can afford to be tighter.
#if BOUND == 1 && MAIN_EFFECT == 2
using Bound = JointTRatio;
#else
using Bound = ChosenBound<kMissing, false, true>;
#endif

INLINE u32 fixed_count(const Arguments& a, int pass, int anchor, int partner, int anchor_plane, int partner_plane) {
  const int row = first_row(anchor) + 8 * anchor_plane, owner = partner % 8 * 4 + row % 8 / 2;
  const long long four = margin_index(partner, pass, kFixedPasses, row, a.anchor_rows, owner);
  return a.pair_fixed[4 * (four + 32 * partner_plane) + partner / 8 % 2 * 2 + row % 2];
}

INLINE Pack load_pack(const void* values, int index) {
  return *reinterpret_cast<const Pack*>(static_cast<const u32*>(values) + index);
}

// One thread's pair.
class Pair {
 public:
  INLINE Pair(const Arguments& a, int anchor, int partner) : a_(a), anchor_(anchor), partner_(partner), set_(*a.set) {
    sizes_ = Square::of([&](int i, int j) -> u32 {
      if (i && j) return fixed_count(a, kSizes, anchor, partner, i - 1, j - 1);
      if (j) return a.partner_fixed[first_row(partner) + 8 * (j - 1)];
      return i ? a.anchor_fixed[first_row(anchor) + 8 * (i - 1)] : set_.n;
    });
    if (kContinuous && kMissing) lost_squares_ = a.anchor_losses[anchor] + a.partner_losses[partner];
  }

  INLINE void screen(const Spectrum::Sums (&sums)[kPlanes], int pack, int element) const {
    Pack of_anchor[kPlanes], of_partner[kPlanes];
#pragma unroll
    for (int plane = 0; plane < kPlanes; ++plane) {
      of_anchor[plane] = load_pack(a_.anchor_sums, (anchor_ * kPlanes + plane) * kElements + element);
      of_partner[plane] = load_pack(a_.partner_sums, (partner_ * kPlanes + plane) * kElements + element);
    }
    const Pack reach = load_pack(a_.thresholds, element);
    Table tables[kPack];
    float thresholds[kPack];
#pragma unroll
    for (int place = 0; place < kPack; ++place) {
      thresholds[place] = __int_as_float(reach.at[place]);
      tables[place] = table_of(Square::of([&](int i, int j) -> u32 {
        if (!i && !j) return set_.s;
        const u32 sum = !i   ? of_partner[j - 1].at[place]
                        : !j ? of_anchor[i - 1].at[place]
                             : sums[i - 1][j - 1][pack * kPack + place];
        return kContinuous ? sum : sum >> kCaseBits;
      }));
    }
    if (kContinuous && all_far_below(tables, thresholds)) return;
#pragma unroll
    for (int place = 0; place < kPack; ++place) {
      Bound bound;
      bound.start(tables[place]);
      bound.add(tables[place], set_);
      const float limit = bound.finish(set_, totals(tables[place]));
      if (!(limit < thresholds[place])) keep(element + place, limit);
    }
  }

 private:
  INLINE Table table_of(const Square& sums) const {
    Table table;
#pragma unroll
    for (int cell = 0; cell < 9; ++cell)
      table.at[cell / 3][cell % 3] = {int(sizes_.at[cell / 3][cell % 3]), int(sums.at[cell / 3][cell % 3])};
    return table;
  }

  INLINE Totals totals(const Table& table) const {
    return {kMissing ? table.total() : Cell{set_.n, set_.s}, lost_squares_, a_.error, false};
  }

  // With nothing taken off, a t ratio rises with the fitted squares alone. So one test clears nearly every pack.
  INLINE bool all_far_below(const Table (&tables)[kPack], const float (&thresholds)[kPack]) const {
    using Loose = TRatio<MainEffect::kNone, false>;
    Loose largest;
    float lowest = thresholds[0];
#pragma unroll
    for (int place = 0; place < kPack; ++place) {
      largest.fitted = fmaxf(largest.fitted, sum_over(tables[place], Loose::term));
      lowest = fminf(lowest, thresholds[place]);
    }
    Totals uncentred = totals(tables[0]);
    if (kMissing) uncentred.all.s = 0;
    return largest.finish(set_, uncentred) < lowest;
  }

  // Entries outside the tile are counted like any other, and dropped only here.
  INLINE void keep(int element, float limit) const {
    const int anchor = a_.first_anchor + anchor_ * a_.anchor_step, partner = a_.first_partner + partner_;
    if (partner <= anchor || partner_ < a_.partner_start || partner_ >= a_.partner_stop) return;
    if (a_.resamples[element] < 0 || has_overflowed(a_.n_found, a_.capacity)) return;
    append({anchor, partner, a_.resamples[element], limit}, a_.survivors, a_.n_found, a_.capacity);
  }

  const Arguments& a_;
  const int anchor_, partner_;
  const TrainingSet set_;
  Square sizes_;
  float lost_squares_ = 0;
};

extern "C" __global__ void __launch_bounds__(32 * kWarps) transform(const Arguments a) {
  const int anchor = a.launch_anchor + blockIdx.x / kHalves, first_partner = a.launch_partner + 8 * blockIdx.y;
  if (anchor < a.anchor_start || first_partner + 8 <= a.partner_start || first_partner >= a.partner_stop) return;
  if (a.first_partner + first_partner + 7 <= a.first_anchor + anchor * a.anchor_step) return;

  const int partner = first_partner + lane() / 4, half = blockIdx.x % kHalves;
  const Spectrum spectrum = {a.partners, a.coefficients, a.partner_rows, first_partner, a.n_rounds, half};
  const long long eight = blockIdx.x / kHalves * gridDim.y + blockIdx.y;
  Spectrum::Sums sums[kPlanes];
#pragma unroll
  for (int i = 0; i < kPlanes; ++i) {
    if constexpr (STORED)
      spectrum.load(sums[i], a.buckets + (eight * kPlanes + i) * kPlanes * kCellWords);
    else
      spectrum.multiply(sums[i], quarter(a.anchors, first_row(anchor) + 8 * i), a.anchor_rows);
#pragma unroll
    for (int j = 0; j < kPlanes; ++j)
      Spectrum::transform(sums[i][j], fixed_count(a, kPositiveMeans, anchor, partner, i, j) -
                                          fixed_count(a, kNegativeMeans, anchor, partner, i, j));
  }
  const Pair pair(a, anchor, partner);
#pragma unroll
  for (int pack = 0; pack < kWarps; ++pack) pair.screen(sums, pack, spectrum.element(pack));
}

// Count a stack's tables and bound them, in registers. Only the entries that reach a threshold are written.
//
// The product runs one of two ways. With BY_RESAMPLE, a block has one anchor: its passes hold only the samples
// at that anchor's rare levels, and the right items are resamples. Otherwise it has one resample: its passes hold
// that resample's classes, and the right items are anchors. Either way only the rare cells are counted.
//
// With SUBTRACTS, a triple's prefix cells are the prefix's missing calls (if MISSING), its rare levels, and level 0.
// The last has no samples in the operands: it is what the others leave of each pair's stored counts.
//
// Macros: BY_RESAMPLE, BOUND and MAIN_EFFECT (as in tables/screens.py), WEIGHTED, MISSING, PREFIXED, FOLDS,
// SUBTRACTS and WIDE. A block takes one task (x, then z) by 64 partners (y).
// A task is an anchor, or else a strip of anchors, under one prefix. A launch may serve many prefixes: the operands
// and sums of each follow those of the one before.
#include "chosen_bound.cuh"
#include "product.cuh"
#include "survivor.cuh"

struct Task {
  int prefix;      // of the launch
  int anchor;      // with BY_RESAMPLE its own, or else that of right item 0
  int item_start;  // its right items
  int item_stop;
};

// A *visit* is one prefix cell of one training set, and a *slice* is one counted quantity of a visit.
struct Arguments {
  const u32* left;
  const u32* right;
  const int* left_steps;
  const int* run_starts;
  const u32* left_sums;          // [prefix][slice][row], or with BY_RESAMPLE [task][prefix cell][anchor's plane][row]
  const u32* right_sums;         // [prefix][slice][row], or with BY_RESAMPLE [task][slice][anchor's plane][resample]
  const u32* totals;             // left_sums, for a row of ones
  const u32* margins;            // BY_RESAMPLE: see margin_index
  const u32* partner_sizes;      // BY_RESAMPLE: [prefix][prefix cell][row], whatever the anchor's level
  const u32* resample_totals;    // BY_RESAMPLE: [prefix][slice][resample], likewise
  const u32* prefix_cell_sizes;  // BY_RESAMPLE: [prefix][prefix cell]
  const float* partner_losses;   // squares lost to missing calls: [partner], or [partner][resample]
  const float* anchor_losses;    // [anchor], or [task][resample]
  const float* prefix_losses;    // [prefix], or with BY_RESAMPLE a part of anchor_losses
  const float* thresholds;       // [1 + held-out parts], or [1 + held-out parts][resample]
  const TrainingSet* sets;
  const Task* tasks;
  Survivor* survivors;
  u32* n_found;
  u32 capacity;
  int left_rows;
  int right_rows;
  int partner_sizes_stride;
  int n_tasks;
  int n_prefixes;
  int first_tile;  // of the stack: the one with prefix 0
  int task_runs;
  int n_sets;
  int n_prefix_cells;
  int n_digits;
  u32 centre;
  float error;
  int first_partner;  // of the left operand
  int partner_start;  // of the stack
  int partner_stop;
  int look_back;  // a partner may be one of so many SNPs up to its anchor
  int anchor_step;
  int first_resample;
  int pair_anchor_rows;
  const u32* pair_counts;  // SUBTRACTS: laid out as margins, with the anchors' rows in place of resamples
};

constexpr bool kByResample = BY_RESAMPLE, kMissing = MISSING, kPrefixed = PREFIXED, kFolds = FOLDS;
constexpr bool kContinuous = BOUND == 1, kWeighted = WEIGHTED, kSubtracts = SUBTRACTS;

#include "tables.cuh"

using Bound = ChosenBound<kMissing, kPrefixed, kFixedSizes>;

// One entry's running sums over the prefix cells of a training set.
struct Entry {
  Bound bound;
  Cell all = {};

  INLINE void add(const Table& table, const TrainingSet& set) {
    bound.add(table, set);
    if (kMissing) all = all + table.total();
  }
};

// As many groups as leave a thread's registers room for everything else. The limits are where the compiler
// begins to spill, so check a change with `python -m benchmarks.gpu compile`. It begins sooner on all but Hopper,
// and for the bounds that keep more terms for each cell size. Without tensor cores, width gains nothing.
#if !TENSOR_CORES
constexpr int kWordsFor8 = 0, kWordsFor4 = 4, kWordsFor2 = 9;
#elif ARCHITECTURE == 80 || !BIT_PRODUCTS
constexpr bool kLogarithms = BOUND >= 3;
constexpr int kWordsFor8 = 0, kWordsFor4 = 9 - kLogarithms, kWordsFor2 = kLogarithms && kFolds ? 0 : 19;
#elif ARCHITECTURE < 90
constexpr int kWordsFor8 = 4, kWordsFor4 = 8 + kByResample, kWordsFor2 = 20;
#else
constexpr int kWordsFor8 = 4, kWordsFor4 = 9, kWordsFor2 = 20;
#endif
constexpr int kRunningWords = (kPrefixed ? sizeof(Bound) / 4 + 2 * kMissing : 0) + (kFolds ? 2 + (MAIN_EFFECT > 0) : 0);
constexpr int kTermWords = kByResample && !kFolds && BOUND >= 2 ? 3 : 0;
constexpr int kEntryWords = (1 + kSubtracts) * kQuantities * kPlanes * kPlanes + kRunningWords + kTermWords;
// A WIDE tile of 96 anchors may end 64 past the right operand, for which the host leaves room.
constexpr int kGroups = WIDE && BIT_PRODUCTS        ? 6
                        : kEntryWords <= kWordsFor8 ? 8
                        : kEntryWords <= kWordsFor4 ? 4
                        : kEntryWords <= kWordsFor2 ? 2
                                                    : 1;
constexpr int kEntries = 4 * kGroups;

using Tables = PrefixCellTables<kGroups>;
using Counter = Tables::Counter;

INLINE float threshold(const Arguments& a, const Place& place, int which, int entry) {
  return kByResample ? item_value(a.thresholds + (which * a.right_rows + place.item), entry)
                     : a.thresholds[which];
}

INLINE float lost_squares(const Arguments& a, const Place& place, int entry) {
  if (!kContinuous || !kMissing) return 0.0f;
  const int partner = place.partner + partner_offset(entry);
  if (!kByResample)
    return (kPrefixed ? a.prefix_losses[place.prefix] : 0.0f) + a.partner_losses[partner] +
           item_value(a.anchor_losses + place.item, entry);
  return item_value(a.partner_losses + (partner * a.right_rows + place.item), entry) +
         item_value(a.anchor_losses + (place.task * a.right_rows + place.item), entry);
}

INLINE void bound_set(const Arguments& a, const Place& place, int set_index, Counter& counter,
                      float (&bounds)[kEntries]) {
  const TrainingSet set = a.sets[set_index];
  const int n_prefix_cells = kPrefixed ? a.n_prefix_cells : 1;
  Entry entries[kEntries];
  Tables::Counts remainder;
  if constexpr (kSubtracts) Tables::load_pairs(a, place, remainder);
#pragma unroll 1
  for (int prefix_cell = 0; prefix_cell < n_prefix_cells; ++prefix_cell) {
    Tables tables(a, place, set_index, prefix_cell, n_prefix_cells, counter);
    if constexpr (kSubtracts) {
      tables.take_from(remainder);
      if (kMissing && prefix_cell == 0) continue;
    }
    // For a bound that needs the pair's own table, the host puts the union of the prefix cells before them.
    const bool is_pair = Bound::kNeedsPair && prefix_cell == 0;
    if (is_pair && kPrefixed) {
#pragma unroll
      for (int entry = 0; entry < kEntries; ++entry) entries[entry].bound.start(tables.of(entry));
      continue;
    }
#pragma unroll
    for (int entry = 0; entry < kEntries; ++entry) {
      const Table table = tables.of(entry);
      if (is_pair) entries[entry].bound.start(table);
      entries[entry].add(table, set);
    }
  }
#pragma unroll
  for (int entry = 0; entry < kEntries; ++entry) {
    const Totals totals = {kMissing ? entries[entry].all : Cell{set.n, set.s}, lost_squares(a, place, entry),
                           a.error, kSubtracts || n_prefix_cells == 3 + Bound::kNeedsPair};
    bounds[entry] = entries[entry].bound.finish(set, totals);
  }
}

// The mean bound over training sets, or infinity if one of them reaches its own threshold.
INLINE void bound_tile(const Arguments& a, const Place& place, Counter& counter, float (&means)[kEntries]) {
  counter.start_tile();
  if constexpr (!kFolds) {
    bound_set(a, place, 0, counter, means);
  } else {
    const float share = reciprocal(a.n_sets);
#pragma unroll
    for (int entry = 0; entry < kEntries; ++entry) means[entry] = 0;
#pragma unroll 1
    for (int set = 0; set < a.n_sets; ++set) {
      float bounds[kEntries];
      bound_set(a, place, set, counter, bounds);
#pragma unroll
      for (int entry = 0; entry < kEntries; ++entry) {
        // The raise covers the rounding of a mean of 20 sets, and then some.
        const float raised = fmaf(fabsf(bounds[entry]), 3e-6f, bounds[entry]);
        const bool below = bounds[entry] < threshold(a, place, 1 + set, entry);
        means[entry] = below ? fmaf(raised, share, means[entry]) : infinity();
      }
    }
  }
}

// Entries outside the task are counted like any other, and dropped only here.
INLINE void keep(const Arguments& a, const Place& place, int entry, float bound) {
  const Task& task = a.tasks[place.task];
  const int item = place.item + item_offset(entry);
  const int partner = a.first_partner + place.partner + partner_offset(entry);
  const int anchor = task.anchor + (kByResample ? 0 : item * a.anchor_step);
  if (item < task.item_start || item >= task.item_stop) return;
  if (partner + a.look_back <= anchor || partner < a.partner_start || partner >= a.partner_stop) return;
  append({anchor, partner, a.first_resample + (kByResample ? item : 0), bound, a.first_tile + place.prefix},
         a.survivors, a.n_found, a.capacity);
}

INLINE void keep_survivors(const Arguments& a, const Place& place, const float (&bounds)[kEntries]) {
  bool all_below = true;
#pragma unroll
  for (int entry = 0; entry < kEntries; ++entry) all_below &= bounds[entry] < threshold(a, place, 0, entry);
  if (all_below || has_overflowed(a.n_found, a.capacity)) return;
#pragma unroll
  for (int entry = 0; entry < kEntries; ++entry)
    if (!(bounds[entry] < threshold(a, place, 0, entry))) keep(a, place, entry, bounds[entry]);
}

// With BY_RESAMPLE, two small blocks share a multiprocessor, so that one screens while the other counts.
extern "C" __global__ void __launch_bounds__(Counter::kThreads, kByResample ? 2 : 1) screen(const Arguments a) {
  // Blocks that run together share a few tasks and a few partners, and so find their operands in L2.
  const int index = blockIdx.z * gridDim.x + blockIdx.x, first_partner = blockIdx.y * kBlockPartners;
  if (index >= a.n_tasks) return;
  const Task task = a.tasks[index];
  const int prefix = kPrefixed ? task.prefix : 0;
  const int last_partner = a.first_partner + first_partner + kBlockPartners - 1;
  const int n_earlier_anchors = (last_partner + a.look_back - task.anchor + a.anchor_step - 1) / a.anchor_step;
  const int end_item = kByResample ? task.item_stop : min(task.item_stop, n_earlier_anchors);
  if (task.item_start >= end_item || n_earlier_anchors <= 0) return;

  // Operands end on a multiple of 64 items, and only a tile of 96 may run past that.
  constexpr int kAlignment = Counter::kTileItems == 96 ? 64 : Counter::kTileItems;
  const int first_item = kByResample ? 0 : task.item_start / kAlignment * kAlignment;
  const int n_tiles = (end_item - first_item + Counter::kTileItems - 1) / Counter::kTileItems;
  const int* run_starts = a.run_starts + (kByResample ? index : prefix) * a.task_runs;
  Counter counter({a.left, a.right, a.left_rows, a.right_rows, a.left_steps, run_starts}, first_partner,
                  first_item, n_tiles, a.task_runs);
  Place place = {index, prefix, first_partner + Counter::warp_partner() + Counter::lane() / 4,
                 first_item + Counter::warp_item() + Counter::lane() % 4 * 2};
#pragma unroll 1
  for (int tile = 0; tile < n_tiles; ++tile, place.item += Counter::kTileItems) {
    float bounds[kEntries];
    bound_tile(a, place, counter, bounds);
    keep_survivors(a, place, bounds);
  }
}

// A part of screen.cu: one prefix cell's tables, from the counted rare cells and the margins.
#ifndef GPUMDR_TABLES_CUH
#define GPUMDR_TABLES_CUH

#include "square.cuh"

// The quantities are a cell's `n` and `s`, or its controls and cases where that means fewer samples. If every
// resample has the same cell sizes, they come from the left operand's sums, and only `s` is counted.
constexpr bool kCountsControls = !kByResample && !kContinuous;
constexpr bool kFixedSizes = kByResample && !kFolds && !kWeighted;
constexpr int kQuantities = kFixedSizes ? 1 : 2;

// A thread's first entry, counted from the start of each operand.
struct Place {
  int task, prefix, partner, item;
};

// A thread's entries follow the fragments: 2 partners by 2 neighbouring items in each group.
INLINE int partner_offset(int entry) { return entry / 2 % 2 * 8; }
INLINE int item_offset(int entry) { return entry / 4 * 8 + entry % 2; }

// Neighbouring items come in one load.
INLINE u32 item_value(const u32* values, int entry, int group_stride = 8) {
  const uint2 two = load_vector(reinterpret_cast<const uint2*>(values + entry / 4 * group_stride));
  return entry % 2 ? two.y : two.x;
}

INLINE float item_value(const float* values, int entry) {
  return __int_as_float(item_value(reinterpret_cast<const u32*>(values), entry));
}

// Entries that share a partner or an item repeat the same loads and sums, which the compiler does once.
template <int kGroups>
class PrefixCellTables {
 public:
  using Counter = Product<kPlanes, kByResample ? 1 : kPlanes, kGroups, kByResample ? 1 : 2, !kByResample>;
  using Counts = typename Counter::Counts[kQuantities][kPlanes];  // [quantity][anchor's plane]

  INLINE PrefixCellTables(const Arguments& a, const Place& place, int set, int prefix_cell, int n_prefix_cells,
                          Counter& counter)
      : a_(a),
        place_(place),
        prefix_cell_(prefix_cell),
        n_prefix_cells_(n_prefix_cells),
        first_slice_((set * n_prefix_cells + prefix_cell) * kQuantities),
        n_slices_((kFolds ? a.n_sets : 1) * n_prefix_cells * kQuantities) {
#pragma unroll
    for (int quantity = 0; quantity < kQuantities; ++quantity) {
      const bool has_digits = kWeighted || (kContinuous && quantity == kQuantities - 1);
#pragma unroll
      for (int plane = 0; plane < (kByResample ? kPlanes : 1); ++plane)
        counter.count(counts_[quantity] + plane, has_digits ? a.n_digits : 1);
    }
  }

  // The rare cells of each pair over all samples, whatever the prefix.
  static INLINE void load_pairs(const Arguments& a, const Place& place, Counts& pairs) {
    for_each_fragment([&](int quantity, int i, int j, int group) {
      const uint4* first = reinterpret_cast<const uint4*>(a.pair_counts) +
                           margin_index(place.partner, quantity, kQuantities, first_row(place.item),
                                        a.pair_anchor_rows, Counter::lane());
      const uint4 four = load_vector(first + 32 * ((group * kPlanes + i) * kPlanes + j));
      u32(&to)[4] = pairs[quantity][i][j][group];
      to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w;
    });
  }

  // Each prefix cell takes its counts out of the remainder, and the last one takes all that is left.
  INLINE void take_from(Counts& remainder) {
    for_each_fragment([&](int quantity, int i, int j, int group) {
#pragma unroll
      for (int place = 0; place < 4; ++place) {
        u32 &count = counts_[quantity][i][j][group][place], &left = remainder[quantity][i][j][group][place];
        if (prefix_cell_ == n_prefix_cells_ - 1) count = left;
        left -= count;
      }
    });
  }

  INLINE Table of(int entry) const {
    const Square n = Square::of([&](int i, int j) { return size(entry, i, j); });
    const Square s = Square::of([&](int i, int j) { return counted(kQuantities - 1, entry, i, j); });
    Table table;
#pragma unroll
    for (int i = 0; i < 3; ++i)
#pragma unroll
      for (int j = 0; j < 3; ++j)
        table.at[i][j] = {int(n.at[i][j]), int(s.at[i][j] - (kContinuous ? a_.centre * n.at[i][j] : 0))};
    return table;
  }

 private:
  template <class Visit>
  static INLINE void for_each_fragment(Visit visit) {
#pragma unroll
    for (int pass = 0; pass < kQuantities * kPlanes; ++pass)
#pragma unroll
      for (int fragment = 0; fragment < kPlanes * kGroups; ++fragment)
        visit(pass / kPlanes, pass % kPlanes, fragment / kGroups, fragment % kGroups);
  }

  INLINE u32 partner_sum(const u32* sums, int index, int stride, int entry, int plane) const {
    return (sums + (index * stride + first_row(place_.partner)))[partner_offset(entry) * kPlanes + 8 * plane];
  }

  INLINE u32 size(int entry, int i, int j) const {
    if (!kFixedSizes) return counted(0, entry, i, j) + (kCountsControls ? counted(1, entry, i, j) : 0);
    const int pass = (place_.task * n_prefix_cells_ + prefix_cell_) * kPlanes + i - 1;
    if (i && j) return partner_sum(a_.left_sums, pass, a_.left_rows, entry, j - 1);
    const int cell = place_.prefix * n_prefix_cells_ + prefix_cell_;
    if (j) return partner_sum(a_.partner_sizes, cell, a_.partner_sizes_stride, entry, j - 1);
    return i ? a_.totals[pass] : a_.prefix_cell_sizes[cell];
  }

  INLINE u32 counted(int quantity, int entry, int i, int j) const {
    if (i && j) return counts_[quantity][i - 1][j - 1][entry / 4][entry % 4];
    const int own_slice = first_slice_ + quantity, slice = place_.prefix * n_slices_ + own_slice;
    if (!kByResample) {
      if (j) return partner_sum(a_.left_sums, slice, a_.left_rows, entry, j - 1);
      if (!i) return a_.totals[slice];
      const u32* sums = a_.right_sums + (slice * a_.right_rows + first_row(place_.item));
      return item_value(sums + 8 * (i - 1), entry, 8 * kPlanes);
    }
    if (j) {
      const uint4* margins = reinterpret_cast<const uint4*>(a_.margins) +
                             margin_index(place_.partner, slice, (kPrefixed ? a_.n_prefixes : 1) * n_slices_,
                                          place_.item, a_.right_rows, Counter::lane());
      const uint4 four = load_vector(margins + 32 * (entry / 4 * kPlanes + j - 1));
      return entry % 4 == 0 ? four.x : entry % 4 == 1 ? four.y : entry % 4 == 2 ? four.z : four.w;
    }
    const int pass = (place_.task * n_slices_ + own_slice) * kPlanes + i - 1;
    const u32* sums = i ? a_.right_sums + pass * a_.right_rows : a_.resample_totals + slice * a_.right_rows;
    return item_value(sums + place_.item, entry);
  }

  const Arguments& a_;
  const Place& place_;
  const int prefix_cell_, n_prefix_cells_, first_slice_, n_slices_;
  Counts counts_;
};

#endif

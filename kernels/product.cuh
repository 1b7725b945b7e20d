// A block's bit-matrix product: 64 partners on the left, by one tile of resamples or anchors after another.
//
// An operand is [step][row][8 words], and a step is 256 samples. Its items come in groups of 8, and each
// group has 8 rows for each of its planes. The host lists the samples so that a *run* of steps holds one
// cell's samples. A *pass* is one run, or one run for each binary digit of a trait, highest first.
#ifndef GPUMDR_PRODUCT_CUH
#define GPUMDR_PRODUCT_CUH

#include "fragments.cuh"

constexpr int kBlockPartners = 64;

struct Operands {
  const u32* left;
  const u32* right;
  int left_rows;
  int right_rows;
  const int* left_steps;  // [step of the right operand]: the left step that it meets, if they differ
  const int* run_starts;  // [run + 1], in steps of the right operand
};

// A warp multiplies 16 partners by kGroups groups of right items. Four warps cover the block's partners.
template <int kLeftPlanes, int kRightPlanes, int kGroups, int kWarpsAcross, bool kSameSteps>
class Product {
 public:
  static constexpr int kThreads = 128 * kWarpsAcross;
  static constexpr int kTileItems = 8 * kGroups * kWarpsAcross;

  // [partner's plane][group][place in the fragment], for one plane of the right items.
  using Counts = u32[kLeftPlanes][kGroups][4];

  // The first of this warp's partners within the block, and of its right items within a tile.
  static INLINE int warp_partner() { return int(threadIdx.x / 32 % 4) * 16; }
  static INLINE int warp_item() { return kWarpsAcross > 1 ? int(threadIdx.x / 128) * 8 * kGroups : 0; }
  static INLINE int lane() { return int(threadIdx.x % 32); }

  // Each of n_tiles tiles goes through the same n_runs runs. Copies stay ahead across passes and tiles, so
  // that the next tile's operands arrive while this one is screened.
  INLINE Product(const Operands& operands, int first_partner, int first_item, int n_tiles, int n_runs)
      : stages_(shared_memory<kStages * kStageVectors>()),
        left_(source(operands.left, first_partner * kLeftPlanes)),
        right_(source(operands.right, first_item * kRightPlanes)),
        left_stride_(operands.left_rows * kRowBytes),
        right_stride_(operands.right_rows * kRowBytes),
        left_steps_(operands.left_steps),
        run_starts_(operands.run_starts),
        first_step_(run_starts_[0]),
        end_step_(run_starts_[n_runs]),
        tiles_to_fetch_(first_step_ < end_step_ ? n_tiles : 0) {
    if (tiles_to_fetch_) aim_at(first_step_);
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) fetch(stage);
  }

  INLINE void start_tile() { run_ = 0; }

  // The next pass, into counts[plane of the right items]. Sums of digits may wrap around.
  INLINE void count(Counts* counts, int n_runs) {
    for_each(counts, [](u32& count) { count = 0; });
#pragma unroll 1
    for (int digit = 0; digit < n_runs; ++digit, ++run_) {
      if (digit) for_each(counts, [](u32& count) { count *= 2; });
#pragma unroll 1
      for (int n_steps = run_starts_[run_ + 1] - run_starts_[run_]; n_steps > 0; --n_steps) step(counts);
    }
  }

 private:
  // A tile of 96 has longer steps, so fewer stages look as far ahead. With four it would spill.
  static constexpr int kStages = kTileItems == 96 ? 3 : 4;
  static constexpr int kRowBytes = kRowVectors * sizeof(uint4);
  static constexpr int kLeftVectors = kBlockPartners * kLeftPlanes * kRowVectors;
  static constexpr int kRightVectors = kTileItems * kRightPlanes * kRowVectors;
  static constexpr int kStageVectors = kLeftVectors + kRightVectors;

  // Where this thread copies from, in the first step.
  static INLINE const char* source(const u32* operand, int row) {
    return reinterpret_cast<const char*>(operand) + (row * kRowBytes + threadIdx.x * sizeof(uint4));
  }

  template <class Change>
  static INLINE void for_each(Counts* counts, Change change) {
#pragma unroll
    for (int row = 0; row < kRightPlanes * kLeftPlanes; ++row)
#pragma unroll
      for (int place = 0; place < 4 * kGroups; ++place)
        change(counts[row / kLeftPlanes][row % kLeftPlanes][place / 4][place % 4]);
  }

  template <int kVectors>
  static INLINE void copy(uint4* to, const char* bytes) {
    const uint4* from = reinterpret_cast<const uint4*>(bytes);
#pragma unroll
    for (int done = 0; done < kVectors; done += kThreads)
      if (done + kThreads <= kVectors || done + threadIdx.x < kVectors) start_copy(to + done, from + done);
  }

  // The left step is looked up one fetch early, to hide the load.
  INLINE void aim_at(int step) {
    next_right_ = step;
    next_left_ = kSameSteps ? step : left_steps_[step];
  }

  INLINE void fetch(int stage) {
    if (tiles_to_fetch_) {
      uint4* to = stages_ + stage * kStageVectors + swizzled(threadIdx.x);
      copy<kLeftVectors>(to, left_ + (long long)next_left_ * left_stride_);
      copy<kRightVectors>(to + kLeftVectors, right_ + (long long)next_right_ * right_stride_);
      const bool last = next_right_ + 1 == end_step_;
      aim_at(last ? first_step_ : next_right_ + 1);
      if (last) right_ += kRightVectors * sizeof(uint4), --tiles_to_fetch_;
    }
    end_copy_group();
  }

  static INLINE void multiply_planes(Counts* counts, int rows, const LeftFragment* partners, RightFragment items,
                                     int shift) {
#pragma unroll
    for (int plane = 0; plane < kLeftPlanes; ++plane)
      multiply(counts[rows % kRightPlanes][plane][rows / kRightPlanes], partners[plane], items, shift);
  }

  INLINE void step(Counts* counts) {
    wait_for_copies<kStages - 2>();
    // Past this barrier every thread's copy to this stage has landed, and nobody reads the previous stage.
    __syncthreads();
    const uint4* stage = stages_ + stage_ * kStageVectors;
    const uint4* left = stage + warp_partner() * kLeftPlanes * kRowVectors;
    const uint4* right = stage + kLeftVectors + warp_item() * kRightPlanes * kRowVectors;
#pragma unroll 1
    for (int round = 0; round < kRounds; ++round) {
      LeftFragment partners[kLeftPlanes];
#pragma unroll
      for (int plane = 0; plane < kLeftPlanes; ++plane)
        partners[plane] = load_left(left + plane * kGroupVectors, kLeftPlanes * kGroupVectors, lane(), round);
      RightFragment items[kGroups * kRightPlanes];
#pragma unroll
      for (int rows = 0; rows < kGroups * kRightPlanes; ++rows) {
        items[rows] = load_right(right + rows * kGroupVectors, lane(), round);
        multiply_planes(counts, rows, partners, items[rows], 0);
      }
#pragma unroll 1
      for (int shift = 1; shift < kShifts; ++shift)
#pragma unroll
        for (int rows = 0; rows < kGroups * kRightPlanes; ++rows)
          multiply_planes(counts, rows, partners, items[rows], shift);
    }
    fetch((stage_ + kStages - 1) % kStages);
    stage_ = (stage_ + 1) % kStages;
  }

  uint4* const stages_;
  const char* const left_;
  const char* right_;
  const int left_stride_, right_stride_;  // bytes in a step
  const int* const left_steps_;
  const int* const run_starts_;
  const int first_step_, end_step_;
  int tiles_to_fetch_, next_left_ = 0, next_right_ = 0, run_ = 0;
  u32 stage_ = 0;
};

#endif

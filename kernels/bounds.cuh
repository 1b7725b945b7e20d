// The screens of tables/bounds.py in float32, each raised by a limit on its own rounding error.
//
// A bound is given the pair's table over all prefix cells (`start`, if kNeedsPair), then each prefix cell's table
// (`add`), and keeps a few running sums. Counts are exact integers, and stay exact as floats up to 2^24.
#ifndef GPUMDR_BOUNDS_CUH
#define GPUMDR_BOUNDS_CUH

#include "ptx.cuh"

// A cell's size, and its cases or its sum of fixed-point values. Under weights, both are sums of weights.
struct Cell {
  int n, s;
};

INLINE Cell operator+(Cell a, Cell b) { return {a.n + b.n, a.s + b.s}; }
INLINE Cell operator-(Cell a, Cell b) { return {a.n - b.n, a.s - b.s}; }

// One SNP's own table.
struct Levels {
  Cell at[3];

  INLINE Cell total() const { return at[0] + at[1] + at[2]; }
};

struct Table {
  Cell at[3][3];  // [anchor's level][partner's level]

  INLINE Cell row(int i) const { return at[i][0] + at[i][1] + at[i][2]; }
  INLINE Cell column(int j) const { return at[0][j] + at[1][j] + at[2][j]; }
  INLINE Levels anchor() const { return {{row(0), row(1), row(2)}}; }
  INLINE Levels partner() const { return {{column(0), column(1), column(2)}}; }
  INLINE Cell total() const { return anchor().total(); }
};

// What no permutation changes, over all samples of a training set.
struct TrainingSet {
  int n;
  int s;
  float rate;     // about s / n
  float squares;  // of the fixed-point values
};

// What a bound knows when all prefix cells are in.
struct Totals {
  Cell all;            // over the complete cases
  float lost_squares;  // at least those of the other samples
  float error;         // of the fixed point: its norm for TRatio, its sum for Accuracy
  bool triple;         // the prefix cells are one SNP's levels
};

enum class MainEffect { kNone, kDose, kLevels };

template <class Term>
INLINE float sum_over(const Table& table, Term term) {
  float sum = term(table.at[0][0], 0.0f);
#pragma unroll
  for (int cell = 1; cell < 9; ++cell) sum = term(table.at[cell / 3][cell % 3], sum);
  return sum;
}

// An empty cell's terms all have a factor of zero, so any size but 0 serves for it.
INLINE float positive(float size) { return fmaxf(size, 1.0f); }

INLINE float infinity() { return __int_as_float(0x7f800000); }

// A limit on the relative error of a sum of terms of one sign: 2^-24 for each of up to 18 additions in a
// prefix cell and 27 across prefix cells, and 2^-20 for the term itself.
template <bool kPrefixed>
constexpr float kRounding = kPrefixed ? 4e-6f : 2.2e-6f;

// The largest effect of a single SNP, by `Measure::effect`, which is never less than that of no SNP.
template <class Measure, bool kPrefixed>
struct StrongestSnp {
  float of_pair;

  INLINE void start(const Table& pair) {
    of_pair = fmaxf(Measure::effect(pair.anchor()), Measure::effect(pair.partner()));
  }
  INLINE void add(const Table&) {}
  INLINE float finish(const Totals&) const { return of_pair; }
};

template <class Measure>
struct StrongestSnp<Measure, true> : StrongestSnp<Measure, false> {
  Cell previous = {}, last = {};  // the totals of the latest two prefix cells

  INLINE void add(const Table& table) { previous = last, last = table.total(); }
  INLINE float finish(const Totals& totals) const {
    if (!totals.triple) return this->of_pair;
    return fmaxf(this->of_pair, Measure::effect({{totals.all - previous - last, previous, last}}));
  }
};

// Stands in for StrongestSnp when nothing may be taken off.
template <class Measure>
struct NoSnp {
  INLINE void start(const Table&) {}
  INLINE void add(const Table&) {}
  INLINE float finish(const Totals& totals) const { return Measure::term(totals.all, 0.0f); }
};

template <class Measure, bool kAdjusted, bool kPrefixed>
struct Baseline : StrongestSnp<Measure, kPrefixed> {};

template <class Measure, bool kPrefixed>
struct Baseline<Measure, false, kPrefixed> : NoSnp<Measure> {};

// Deviations are taken from the training set's rate, so that no large terms cancel, and the complete cases'
// own rate is put right at the end.
template <bool kComplete, bool kFixedSizes>
struct Pearson {
  static constexpr bool kNeedsPair = false;
  float deviations = -0.0f;  // adding to this costs nothing

  INLINE void start(const Table&) {}

  INLINE void add(const Table& table, const TrainingSet& set) {
    deviations += sum_over(table, [&](Cell cell, float sum) {
      const float n = cell.n, weight = reciprocal_root(positive(n));
      // Where resamples share their cell sizes, the first form leaves two multiply-adds for each entry.
      const float z = kFixedSizes ? fmaf(float(cell.s), weight, -set.rate * n * weight)
                                  : fmaf(-set.rate, n, float(cell.s)) * weight;
      return fmaf(z, z, sum);
    });
  }

  INLINE float finish(const TrainingSet& set, const Totals& totals) const {
    const float n = totals.all.n, cases = totals.all.s, spread = cases * (n - cases);
    const float scale = n * n * reciprocal(positive(spread)) * fminf(spread, 1.0f);  // 0 with one class
    const float excess = kComplete ? 0.0f : fmaf(-set.rate, n, cases);
    // The z's together are off by a length of at most d = 2^-23 rate sqrt(n), and for any h,
    // (length + d)² <= (1 + h) length² + (1 + 1/h) d². Here h = 2e-5.
    const float offset = 1e-9f * set.rate * set.rate * n - excess * excess * reciprocal(positive(n));
    return fmaf(deviations, scale * (1 + 3e-5f), fmaf(offset, scale, 2e-6f));
  }
};

// Sums of squares about zero. The grand mean's share cancels in both differences that the bound takes.
template <MainEffect kMainEffect, bool kPrefixed>
struct TRatio {
  static constexpr bool kNeedsPair = kMainEffect != MainEffect::kNone;
  float fitted = -0.0f;
  Baseline<TRatio, kNeedsPair, kPrefixed> baseline;

  static INLINE float term(Cell cell, float sum) {
    const float s = cell.s;
    return fmaf(s * reciprocal(positive(cell.n)), s, sum);
  }

  static INLINE float effect(const Levels& snp) {
    if (kMainEffect == MainEffect::kLevels) return term(snp.at[0], term(snp.at[1], term(snp.at[2], 0.0f)));
    // Each product below is n times a centred dose times a sum, so by Cauchy-Schwarz the error of the result
    // is a few roundings of `fitted`, however much the products cancel.
    const float n0 = snp.at[0].n, n1 = snp.at[1].n, n2 = snp.at[2].n;
    const float slope = (2 * n0 + n1) * snp.at[2].s + (n0 - n2) * snp.at[1].s - (n1 + 2 * n2) * snp.at[0].s;
    const float spread = (n0 + n1 + n2) * (n0 * n1 + n1 * n2 + 4 * n0 * n2);
    return term(snp.total(), slope * reciprocal(positive(spread)) * slope);
  }

  INLINE void start(const Table& pair) { baseline.start(pair); }

  INLINE void add(const Table& table, const TrainingSet&) {
    fitted += sum_over(table, term);
    baseline.add(table);
  }

  // `main` is a lower limit on the fit of the main effects, if one is known that may beat the baseline.
  INLINE float finish(const TrainingSet& set, const Totals& totals, float main = 0.0f) const {
    constexpr float e = kRounding<kPrefixed>;
    const float explained = fmaxf(fmaf(fitted, 1 + 2 * e, -fmaxf(baseline.finish(totals), main)), 0.0f);
    const float residual = fmaf(fitted + totals.lost_squares, -(1 + e), set.squares * (1 - e));
    const float top = root(fmaxf(totals.all.n - 2.0f, 0.0f)) * (1 + 2 * e) * (root(explained) + totals.error);
    const float bottom = root(fmaxf(residual, 0.0f)) - totals.error;
    const float ratio = fmaf(top, reciprocal(bottom), 2e-6f);
    return bottom > 1e-20f ? ratio : infinity();
  }
};

// For a pair. It takes off the fit along the sum of both SNPs' level means, which is nearly all their main effects.
struct JointTRatio : TRatio<MainEffect::kLevels, false> {
  float along, length;  // that direction's product with the trait, and with itself

  INLINE void start(const Table& pair) {
    TRatio::start(pair);
    const Levels snps[2] = {pair.anchor(), pair.partner()};
    const float mean = pair.total().s * reciprocal(positive(pair.total().n));
    float effects[2][3];
    along = length = 0;
#pragma unroll
    for (int i = 0; i < 6; ++i) {
      const Cell level = snps[i / 3].at[i % 3];
      const float effect = effects[i / 3][i % 3] = fmaf(level.s, reciprocal(positive(level.n)), -mean);
      along = fmaf(level.n * effect, effect, along);
    }
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      const float effect = effects[0][i / 3] + effects[1][i % 3];
      length = fmaf(pair.at[i / 3][i % 3].n * effect, effect, length);
    }
  }

  // Any direction gives a lower limit. Each SNP's effects are off by a length of under 1e-6 sqrt(fitted).
  INLINE float finish(const TrainingSet& set, const Totals& totals) const {
    const float product = fmaxf(along - 2e-6f * root(fitted) * root(along), 0.0f);
    const float joint = product * reciprocal(length + 1e-9f) * product * (1 - 3 * kRounding<false>);
    return TRatio::finish(set, totals, term(totals.all, joint));
  }
};

// Each class's share of a cell needs that class's total first.
template <bool kComplete>
struct Accuracy {
  static constexpr bool kNeedsPair = !kComplete;
  float distance = -0.0f;
  Cell all = {};

  INLINE void start(const Table& pair) { all = pair.total(); }

  INLINE void add(const Table& table, const TrainingSet& set) {
    const Cell total = kComplete ? Cell{set.n, set.s} : all;
    const float per_control = reciprocal(positive(total.n - total.s)),
                per_case = reciprocal(positive(total.s));
    distance += sum_over(table, [&](Cell cell, float sum) {
      return sum + fabsf(fmaf(float(cell.n - cell.s), per_control, -per_case * cell.s));
    });
  }

  INLINE float finish(const TrainingSet&, const Totals& totals) const {
    const float smaller = fminf(totals.all.n - totals.all.s, totals.all.s);
    const float slack = totals.error * reciprocal(smaller) * 0.500002f;
    return smaller > 0 ? fmaf(distance, 0.25f, 0.500005f + slack) : infinity();
  }
};

[[maybe_unused]] constexpr float kLn2 = 0.69314718f;

// The log-likelihood in bits, plus `sum`. It is at least -n, so its error is at most kRounding times n.
INLINE float likelihood(float controls, float cases, float per_sample, float sum) {
  // The tiny addend keeps 0 log 0 at 0.
  return fmaf(controls, binary_log(fmaf(controls, per_sample, 1e-30f)),
              fmaf(cases, binary_log(fmaf(cases, per_sample, 1e-30f)), sum));
}

template <MainEffect kMainEffect, bool kPrefixed>
struct Deviance {
  static constexpr bool kNeedsPair = kMainEffect != MainEffect::kNone;
  float fitted = -0.0f;
  Baseline<Deviance, kNeedsPair, kPrefixed> baseline;

  static INLINE float term(Cell cell, float sum) {
    const float n = cell.n, cases = cell.s;
    return likelihood(n - cases, cases, reciprocal(positive(n)), sum);
  }

  static INLINE float effect(const Levels& snp) {
    return term(snp.at[0], term(snp.at[1], term(snp.at[2], 0.0f)));
  }

  INLINE void start(const Table& pair) { baseline.start(pair); }

  INLINE void add(const Table& table, const TrainingSet&) {
    fitted += sum_over(table, term);
    baseline.add(table);
  }

  INLINE float finish(const TrainingSet&, const Totals& totals) const {
    const float slack = 2 * kRounding<kPrefixed> * (totals.all.n + 1);
    return 2 * kLn2 * (fitted - baseline.finish(totals) + slack);
  }
};

// A cell's term is a likelihood with half a sample more in each class, plus log(2 pi / size) / 2.
template <bool kPrefixed>
struct K2 {
  static constexpr bool kNeedsPair = false;
  static constexpr float kHalfLogTwoPi = 1.3257481f;
  float fitted = -0.0f;

  static INLINE float term(Cell cell, float per_sample, float sum) {
    const float size = cell.n + 1.0f, cases = cell.s + 0.5f;
    return likelihood(size - cases, cases, per_sample, sum);
  }

  // Special functions set the speed, and three cells can share a reciprocal and a logarithm of their sizes.
  static INLINE float terms(const Cell (&cells)[3]) {
    const float first = cells[0].n + 1.0f, second = cells[1].n + 1.0f, third = cells[2].n + 1.0f;
    const float per_all = reciprocal(first * second * third), per_first_two = per_all * third;
    float sum = fmaf(0.5f, binary_log(per_all), 3 * kHalfLogTwoPi);
    sum = term(cells[0], per_first_two * second, sum);
    sum = term(cells[1], per_first_two * first, sum);
    return term(cells[2], first * second * per_all, sum);
  }

  INLINE void start(const Table&) {}

  INLINE void add(const Table& table, const TrainingSet&) {
    fitted += terms(table.at[0]) + terms(table.at[1]) + terms(table.at[2]);
  }

  INLINE float finish(const TrainingSet&, const Totals& totals) const {
    constexpr float kStirlingSlack = 0.23f;
    // Besides its samples, each of up to 243 cells adds at most 16 bits to the magnitudes summed.
    const float slack = 2 * kRounding<kPrefixed> * (totals.all.n + (kPrefixed ? 4000 : 200));
    const float per_sample = reciprocal(totals.all.n + 1.0f);
    const float null = term(totals.all, per_sample, fmaf(0.5f, binary_log(per_sample), kHalfLogTwoPi));
    return fmaf(kLn2, fitted - null + slack, kStirlingSlack);
  }
};

#endif

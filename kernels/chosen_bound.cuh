// The bound that the macros BOUND and MAIN_EFFECT name, as in tables/screens.py.
#ifndef GPUMDR_CHOSEN_BOUND_CUH
#define GPUMDR_CHOSEN_BOUND_CUH

#include "bounds.cuh"

template <bool kMissing, bool kPrefixed, bool kFixedSizes>
#if BOUND == 0
using ChosenBound = Pearson<!kMissing, kFixedSizes>;
#elif BOUND == 1
using ChosenBound = TRatio<MainEffect(MAIN_EFFECT), kPrefixed>;
#elif BOUND == 2
using ChosenBound = Accuracy<!kMissing>;
#elif BOUND == 3
using ChosenBound = Deviance<MainEffect(MAIN_EFFECT), kPrefixed>;
#elif BOUND == 4
using ChosenBound = K2<kPrefixed>;
#endif

#endif

// The list of entries that reach their thresholds.
#ifndef GPUMDR_SURVIVOR_CUH
#define GPUMDR_SURVIVOR_CUH

#include "ptx.cuh"

struct Survivor {
  int anchor;
  int partner;
  int resample;
  float bound;
  int tile;  // of a stack
};

// Once the list has overflowed, counting on would be slow and could wrap around.
INLINE bool has_overflowed(u32* n_found, u32 capacity) { return *static_cast<volatile u32*>(n_found) > capacity; }

INLINE void append(Survivor survivor, Survivor* survivors, u32* n_found, u32 capacity) {
  const u32 slot = atomicAdd(n_found, 1);
  if (slot < capacity) survivors[slot] = survivor;
}

#endif

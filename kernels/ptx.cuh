// Every use of PTX and of shared memory's storage. The tests' emulator replaces this header, and no other.
#ifndef GPUMDR_PTX_CUH
#define GPUMDR_PTX_CUH

#define INLINE __device__ __forceinline__

using u32 = unsigned int;

// The hardware's approximations. The first three are within 2^-22 of the result; the logarithm is within
// 2^-22 of the result or of 1, whichever is larger.
#define APPROXIMATE(name, instruction)                             \
  INLINE float name(float x) {                                     \
    float y;                                                       \
    asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); \
    return y;                                                      \
  }
APPROXIMATE(reciprocal, "rcp")
APPROXIMATE(root, "sqrt")
APPROXIMATE(reciprocal_root, "rsqrt")
APPROXIMATE(binary_log, "lg2")

// Loads of memory that the kernel never writes. The compiler merges repeats of these, but cannot split one
// into words, as it does with a plain load of a vector.
INLINE uint2 load_vector(const uint2* from) {
  uint2 words;
  asm("ld.global.nc.v2.u32 {%0, %1}, [%2];"
      : "=r"(words.x), "=r"(words.y)
      : "l"(__cvta_generic_to_global(from)));
  return words;
}

INLINE uint4 load_vector(const uint4* from) {
  uint4 words;
  asm("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
      : "l"(__cvta_generic_to_global(from)));
  return words;
}

template <int kVectors>
INLINE uint4* shared_memory() {
  __shared__ __align__(128) uint4 vectors[kVectors];
  return vectors;
}

#if ARCHITECTURE >= 75

// A matrix is 8 rows of 16 bytes. Lane 8m + r names row r of matrix m, and lane 4r + w receives word w of
// row r, from each matrix.
INLINE uint4 load_four_matrices(const uint4* row) {
  uint4 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(u32(__cvta_generic_to_shared(row)))
               : "memory");
  return words;
}

INLINE uint2 load_two_matrices(const uint4* row) {
  uint2 words;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(words.x), "=r"(words.y)
               : "r"(u32(__cvta_generic_to_shared(row)))
               : "memory");
  return words;
}

// sums += left row . right row, for 8 x 8 rows of 16 bytes spread over a warp. Only the right bytes are signed.
INLINE void mma_bytes(u32& first, u32& second, u32 left, u32 right) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
               : "+r"(first), "+r"(second)
               : "r"(left), "r"(right));
}

#endif
#if ARCHITECTURE >= 80

// The same, for 16 x 8 rows of 32 bytes.
INLINE void mma_bytes(u32 (&sums)[4], uint4 left, uint2 right) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

// counts += popcount(left row AND right row), for 16 x 8 rows of 256 bits spread over a warp.
INLINE void mma_and_popc(u32 (&counts)[4], uint4 left, uint2 right) {
  asm volatile(
      "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(counts[0]), "+r"(counts[1]), "+r"(counts[2]), "+r"(counts[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

// The copy goes through L1, because a block reads its partners again for each tile and each digit.
INLINE void start_copy(uint4* shared, const uint4* global) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16;"
               :
               : "r"(u32(__cvta_generic_to_shared(shared))), "l"(__cvta_generic_to_global(global))
               : "memory");
}

INLINE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most this many of the thread's latest groups are unfinished.
template <int kUnfinished>
INLINE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(kUnfinished) : "memory");
}

#else  // GPUs before Ampere have no asynchronous copies either.

INLINE void start_copy(uint4* shared, const uint4* global) { *shared = *global; }

INLINE void end_copy_group() {}

template <int kUnfinished>
INLINE void wait_for_copies() {}

#endif
#endif

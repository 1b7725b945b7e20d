// Lets a host compiler build the kernels: CUDA's built-ins, and a stand-in for kernels/ptx.cuh.
#pragma once
#define GPUMDR_PTX_CUH

#define __global__
#define __launch_bounds__(threads, ...)
#define INLINE inline

using u32 = unsigned int;

struct alignas(8) uint2 { u32 x, y; };
struct alignas(16) uint4 { u32 x, y, z, w; };
struct alignas(16) int4 { int x, y, z, w; };
struct dim3 { u32 x, y, z; };

// These live in fibers.cpp.
extern dim3 threadIdx, blockIdx, gridDim;
void __syncthreads();
uint4* block_memory(int n_vectors);
void start_copy(uint4* shared, const uint4* global);
void end_copy_group();
void finish_copies(int n_unfinished);
uint4 load_matrices(const uint4* row, int n_matrices);
void mma_and_popc(u32 (&counts)[4], uint4 left, uint2 right);
void mma_bytes(u32 (&sums)[4], uint4 left, uint2 right);
void mma_bytes(u32& first, u32& second, u32 left, u32 right);
float reciprocal(float x);
float root(float x);
float reciprocal_root(float x);
float binary_log(float x);
int __popc(u32 word);

template <int kVectors>
uint4* shared_memory() { return block_memory(kVectors); }

template <int kUnfinished>
void wait_for_copies() { finish_copies(kUnfinished); }

inline uint4 load_four_matrices(const uint4* row) { return load_matrices(row, 4); }

inline uint2 load_two_matrices(const uint4* row) {
  const uint4 words = load_matrices(row, 2);
  return {words.x, words.y};
}

inline uint2 load_vector(const uint2* from) { return {from->x, from->y}; }
inline uint4 load_vector(const uint4* from) { return {from->x, from->y, from->z, from->w}; }

inline int min(int a, int b) { return a < b ? a : b; }
inline float fminf(float a, float b) { return a < b ? a : b; }
inline float fmaxf(float a, float b) { return a > b ? a : b; }
inline float fabsf(float a) { return __builtin_fabsf(a); }
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

// Only one fiber runs at a time.
inline u32 atomicAdd(u32* counter, u32 amount) { return (*counter += amount) - amount; }

// Runs a kernel on the CPU, one block at a time, with the block's threads as fibers.
//
// It is as unkind as the CUDA model allows: blocks and threads run in shuffled order, shared memory starts as
// junk, an asynchronous copy spoils its target at once but arrives only at its wait, and the approximate
// functions err by nearly their stated limits.
#undef _FORTIFY_SOURCE  // which forbids a longjmp to another stack

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "shim.h"

dim3 threadIdx, blockIdx, gridDim;

namespace {

constexpr int kMostThreads = 256, kStackBytes = 1 << 18, kSharedVectors = 48 * 1024 / sizeof(uint4);
constexpr uint4 kJunk = {0xdeadbeef, 0xdeadbeef, 0xdeadbeef, 0xdeadbeef};

enum class State { kAtWarp, kAtBlock, kDone };

struct Copy {
  uint4* to;
  const uint4* from;
  int group;
};

struct Fiber {
  jmp_buf context;
  std::unique_ptr<char[]> stack;
  State state;
  std::deque<Copy> copies;
  int n_groups;
  // Its part in the warp's instruction that it waits at.
  void (*instruction)(Fiber* warp);
  u32 a[4], b[2], *c;
  const uint4* row;
  int n_matrices;
};

Fiber fibers[kMostThreads];
jmp_buf scheduler;
void (*kernel)(const void*);
const void* arguments;
const char* fault;
uint4 shared[kSharedVectors];
int shared_vectors;
std::minstd_rand shuffler;

Fiber& current() { return fibers[threadIdx.x]; }

void suspend(State state) {
  current().state = state;
  if (!_setjmp(current().context)) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    suspend(State::kDone);
    kernel(arguments);
  }
}

// ucontext gives a fiber its stack. Later switches use setjmp, which saves a system call each.
void create(int thread) {
  fibers[thread].stack.reset(new char[kStackBytes]);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fibers[thread].stack.get(), 0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  threadIdx = {u32(thread), 0, 0};
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(int thread) {
  threadIdx = {u32(thread), 0, 0};
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].context, 1);
}

u32 shared_bits(u32 left, u32 right) { return __builtin_popcount(left & right); }

u32 dot_bytes(u32 left, u32 right) {
  int sum = 0;
  for (int shift = 0; shift < 32; shift += 8) sum += uint8_t(left >> shift) * int8_t(right >> shift);
  return sum;
}

// The PTX ISA, "Matrix Fragments for mma.m16n8k256" and "for mma.m16n8k32". Lane 4g + t holds word t of:
//   a0: row g, first half    a1: row g + 8, first half    b0: column g, first half
//   a2: row g, second half   a3: row g + 8, second half   b1: column g, second half
// and c0 to c3 are (g, 2t), (g, 2t + 1), (g + 8, 2t) and (g + 8, 2t + 1).
// With kHalves = 1 it is mma.m8n8k16, which has only a0, b0, c0 and c1.
template <u32 (*kDot)(u32, u32), int kHalves>
void multiply(Fiber* warp) {
  u32 a[16][8], b[8][8];
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i) a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = warp[lane].a[i];
    for (int i = 0; i < 2; ++i) b[lane / 4][lane % 4 + i * 4] = warp[lane].b[i];
  }
  for (int lane = 0; lane < 32; ++lane)
    for (int i = 0; i < 2 * kHalves; ++i)
      for (int word = 0; word < 4 * kHalves; ++word)
        warp[lane].c[i] += kDot(a[lane / 4 + i / 2 * 8][word], b[lane % 4 * 2 + i % 2][word]);
}

// The PTX ISA, "ldmatrix": lane 8m + r gives the address of row r of matrix m, and each group of four lanes
// receives one row of every matrix.
void load(Fiber* warp) {
  for (int lane = 0; lane < 32; ++lane)
    for (int matrix = 0; matrix < warp[lane].n_matrices; ++matrix)
      warp[lane].a[matrix] = reinterpret_cast<const u32*>(warp[8 * matrix + lane / 4].row)[lane % 4];
  for (int matrix = 0; matrix < warp->n_matrices; ++matrix) {
    int banks = 0;
    for (int row = 0; row < 8; ++row) banks |= 1 << (warp[8 * matrix + row].row - shared) % 8;
    if (banks != 0xff) fault = "the rows of a matrix share a bank, which would halve its speed";
  }
}

int count(const Fiber* first, int n_fibers, State state) {
  return std::count_if(first, first + n_fibers, [&](const Fiber& fiber) { return fiber.state == state; });
}

std::vector<int> shuffled(int size) {
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), shuffler);
  return order;
}

// A warp runs all the way to the block's next barrier before another starts, which exposes a missing one.
void run_warp(int warp) {
  Fiber* first = fibers + 32 * warp;
  const std::vector<int> lanes = shuffled(32);
  for (;;) {
    for (int lane : lanes) resume(32 * warp + lane);
    if (!count(first, 32, State::kAtWarp)) return;
    const auto in_step = [&](const Fiber& fiber) {
      return fiber.state == State::kAtWarp && fiber.instruction == first->instruction;
    };
    if (!std::all_of(first, first + 32, in_step)) {
      fault = "only part of a warp reached a matrix instruction";
      return;
    }
    first->instruction(first);
  }
}

void join_product(void (*instruction)(Fiber*), u32* sums, uint4 left, uint2 right) {
  Fiber& fiber = current();
  memcpy(fiber.a, &left, sizeof left);
  memcpy(fiber.b, &right, sizeof right);
  fiber.c = sums, fiber.instruction = instruction;
  suspend(State::kAtWarp);
}

void run_block(int n_threads) {
  shared_vectors = 0;
  for (int thread = 0; thread < n_threads; ++thread) fibers[thread].n_groups = 0;
  while (!fault) {
    for (int warp : shuffled(n_threads / 32)) run_warp(warp);
    const int n_waiting = count(fibers, n_threads, State::kAtBlock);
    if (!n_waiting) break;
    if (n_waiting < n_threads) fault = "only part of a block reached a barrier";
  }
  for (int thread = 0; thread < n_threads; ++thread)
    if (!fibers[thread].copies.empty()) fault = "a thread ended with a copy in flight";
}

// Up or down, the same way for the same argument. With the final rounding it stays within 2^-22 of `scale`.
float inexact(double exact, double scale, float argument) {
  const bool up = __builtin_bit_cast(u32, argument) * 2654435761u >> 31;
  return __builtin_isfinite(exact) ? exact + (up ? 0.75 : -0.75) * scale / (1 << 22) : exact;
}

}  // namespace

void __syncthreads() { suspend(State::kAtBlock); }

uint4* block_memory(int n_vectors) {
  if (n_vectors > kSharedVectors)
    fault = "more than 48 KB of shared memory";
  else if (!shared_vectors)
    std::fill_n(shared, shared_vectors = n_vectors, kJunk);
  return shared;
}

void start_copy(uint4* to, const uint4* from) {
  if (to < shared || to >= shared + shared_vectors || uintptr_t(from) % 16) {
    fault = "a copy is out of bounds or misaligned";
    return;
  }
  *to = kJunk;
  current().copies.push_back({to, from, current().n_groups});
}

void end_copy_group() { ++current().n_groups; }

void finish_copies(int n_unfinished) {
  std::deque<Copy>& copies = current().copies;
  for (; !copies.empty() && copies.front().group < current().n_groups - n_unfinished; copies.pop_front())
    *copies.front().to = *copies.front().from;
}

uint4 load_matrices(const uint4* row, int n_matrices) {
  Fiber& fiber = current();
  if (row < shared || row >= shared + shared_vectors)
    fault = "a matrix lies outside shared memory", row = shared;
  fiber.row = row, fiber.n_matrices = n_matrices, fiber.instruction = load;
  suspend(State::kAtWarp);
  return {fiber.a[0], fiber.a[1], fiber.a[2], fiber.a[3]};
}

void mma_and_popc(u32 (&counts)[4], uint4 left, uint2 right) {
  join_product(multiply<shared_bits, 2>, counts, left, right);
}

void mma_bytes(u32 (&sums)[4], uint4 left, uint2 right) { join_product(multiply<dot_bytes, 2>, sums, left, right); }

void mma_bytes(u32& first, u32& second, u32 left, u32 right) {
  u32 sums[2] = {first, second};
  join_product(multiply<dot_bytes, 1>, sums, {left}, {right});
  first = sums[0], second = sums[1];
}

float reciprocal(float x) { return inexact(1.0 / x, 1.0 / x, x); }
float root(float x) { return inexact(__builtin_sqrt(x), __builtin_sqrt(x), x); }
float reciprocal_root(float x) { return inexact(1 / __builtin_sqrt(x), 1 / __builtin_sqrt(x), x); }

float binary_log(float x) {
  const double exact = __builtin_log2(x);
  return inexact(exact, std::max(1.0, __builtin_fabs(exact)), x);
}

int __popc(u32 word) { return __builtin_popcount(word); }

// Returns what went wrong, or null.
extern "C" const char* run_grid(void (*entry)(const void*), const void* packed, u32 x, u32 y, u32 z,
                                int n_threads) {
  if (n_threads % 32 || n_threads > kMostThreads)
    return "a block must be whole warps, and at most 256 threads";
  for (int thread = 0; thread < n_threads; ++thread)
    if (!fibers[thread].stack) create(thread);
  kernel = entry, arguments = packed, gridDim = {x, y, z}, fault = nullptr;
  for (int block : shuffled(x * y * z)) {
    blockIdx = {block % x, block / x % y, block / x / y};
    run_block(n_threads);
    if (!fault) continue;
    for (Fiber& fiber : fibers) fiber.stack.reset(), fiber.copies.clear();
    break;
  }
  return fault;
}

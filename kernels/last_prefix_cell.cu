// The sums of an operand's last prefix cell, which is not gathered: what the other prefix cells leave of the whole.
// A block of 64 takes one quantity (x) by 64 rows (y).
#include "ptx.cuh"

struct Arguments {
  const u32* whole;  // [quantity][row], over all samples
  u32* sums;         // [prefix cell][quantity][row]
  int whole_stride;
  int n_rows;
  int n_prefix_cells;
};

extern "C" __global__ void __launch_bounds__(64) last_prefix_cell(const Arguments a) {
  const int quantity = blockIdx.x, row = blockIdx.y * 64 + threadIdx.x;
  u32* sum = a.sums + (quantity * a.n_rows + row);
  u32 left = a.whole[quantity * a.whole_stride + row];
  for (int prefix_cell = 1; prefix_cell < a.n_prefix_cells; ++prefix_cell, sum += gridDim.x * a.n_rows) left -= *sum;
  *sum = left;
}

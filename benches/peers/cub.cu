// CUB's stable sorts of (SORTED_TYPE, 32-bit index) pairs, for cub.py to call.

#include <cuda_bf16.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

// With no scratch, this only sets `bytes` to the size that it needs.
extern "C" int sort_pairs(void* scratch, size_t* bytes, const SORTED_TYPE* keys, SORTED_TYPE* sorted, const int* positions,
                          int* indices, const int* offsets, int rows, int len) {
    if (rows == 1) {
        return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted, positions, indices, len);
    }
    return cub::DeviceSegmentedSort::StableSortPairs(scratch, *bytes, keys, sorted, positions, indices,
                                                     rows * len, rows, offsets, offsets + 1);
}

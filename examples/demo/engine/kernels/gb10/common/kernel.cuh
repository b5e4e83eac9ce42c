// What every kernel needs. The sources are valid as CUDA, as HIP and as C.
#pragma once
#include <cuda_bf16.h>

#ifdef __cplusplus
#define KERNEL extern "C" __global__ void
#else
#define KERNEL __global__ void
#endif

#define FIRST_INDEX ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define GRID_SIZE ((int)(gridDim.x * blockDim.x))

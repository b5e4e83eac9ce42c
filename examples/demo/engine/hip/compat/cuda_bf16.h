// CUDA's bfloat16 names on HIP.
#pragma once
#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>

typedef __hip_bfloat16 __nv_bfloat16;

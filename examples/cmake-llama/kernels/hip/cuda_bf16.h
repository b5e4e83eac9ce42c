// Lets HIP compile the kernels under CUDA's names.
#pragma once

#include <hip/hip_runtime.h>

#include <hip/hip_bf16.h>

using __nv_bfloat16 = __hip_bfloat16;

// A stand-in for NVIDIA's header. Like the real one, it has names that HIP lacks.
#pragma once
#include "../device.h"

typedef standin_bfloat16 __nv_bfloat16;

#define __float2bfloat16_rn __float2bfloat16
#define __syncwarp() ((void)0)

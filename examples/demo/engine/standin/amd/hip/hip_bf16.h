// A stand-in for AMD's header.
#pragma once
#include "hip_runtime.h"

typedef standin_bfloat16 __hip_bfloat16;

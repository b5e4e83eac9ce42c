// The kernels and the host's checks share this arithmetic.
#pragma once

#if defined(__CUDACC__) || defined(__HIP__)
#define HOST_AND_DEVICE __host__ __device__
#else
#define HOST_AND_DEVICE
#endif

HOST_AND_DEVICE inline int to_int8(float value) {
    const float limit = 127.0f;
    const float clamped = value > limit ? limit : value < -limit ? -limit : value;
    return static_cast<int>(clamped + (clamped < 0 ? -0.5f : 0.5f));
}

cmake_minimum_required(VERSION 3.21)
project(kernels CXX)

set(GPU_VENDOR nvidia CACHE STRING "nvidia or amd")
set(GPU_ARCH sm_121 CACHE STRING "Such as sm_121 or gfx1151")

if(GPU_VENDOR STREQUAL "nvidia")
  find_program(GPU_COMPILER nvcc REQUIRED)
  set(flags --cubin -arch=${GPU_ARCH})
  set(suffix cubin)
else()
  find_program(GPU_COMPILER amdclang++ REQUIRED)
  # -fuse-cuid=none makes the same source give the same bytes.
  set(flags -x hip -c --cuda-device-only --no-gpu-bundle-output -fuse-cuid=none --offload-arch=${GPU_ARCH}
            -I${PROJECT_SOURCE_DIR}/kernels/hip)
  set(suffix co)
endif()

# Device code only: one object per kernel file, named after it.
foreach(name quantize scale)
  set(source ${PROJECT_SOURCE_DIR}/kernels/common/${name}.cu)
  add_custom_command(
    OUTPUT ${name}.${suffix}
    COMMAND ${GPU_COMPILER} ${flags} -O3 -MD -MF ${name}.d ${source} -o ${name}.${suffix}
    DEPENDS ${source}
    DEPFILE ${name}.d
    VERBATIM)
  list(APPEND objects ${name}.${suffix})
endforeach()
add_custom_target(kernels ALL DEPENDS ${objects})

enable_testing()
add_executable(check_int8 checks/int8.cpp)
target_include_directories(check_int8 PRIVATE kernels/common)
add_test(NAME rounds COMMAND check_int8 2.6 3)
add_test(NAME saturates_high COMMAND check_int8 300 127)
add_test(NAME saturates_low COMMAND check_int8 -300 -127)

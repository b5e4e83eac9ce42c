# Conversions that must give the same bits on every GPU. Needs nvcc or hipcc on the box, and no model.
kind: parity
timeout: 10m
files: [numerics/numerics.cu, numerics/run.sh]
run: bash "$TRAIN_JOB/run.sh"
cases:
  # float to bf16: to nearest, ties to even
  bf16_tie_down_to_even: "0x3F80"
  bf16_tie_up_to_even: "0x3F82"
  bf16_above_tie: "0x3F81"
  bf16_below_tie: "0x3F81"
  bf16_negative_tie: "0xBF82"
  bf16_tie_overflows: "0x7F80"
  # 16842753 is just above a bf16 tie, and going through float rounds it onto the tie
  int_to_bf16_direct: "0x4B81"
  int_to_bf16_direct_negative: "0xCB81"
  int_to_bf16_direct_below_tie: "0x4B81"
  int_to_bf16_via_float: "0x4B80"
  # FP4 E2M1: 0.5, 1, 6 and -0.5 as half; then all 16 nibbles, decoded and encoded again
  fp4_nibble_1_as_half: "0x3800"
  fp4_nibble_2_as_half: "0x3C00"
  fp4_nibble_7_as_half: "0x4600"
  fp4_nibble_9_as_half: "0xB800"
  fp4_round_trip_0123: "0x0123"
  fp4_round_trip_4567: "0x4567"
  fp4_round_trip_89ab: "0x89AB"
  fp4_round_trip_cdef: "0xCDEF"
  # -1 times 0 is -0
  half_negative_scale_times_zero: "0x8000"
  half2_negative_scale_times_zero: "0x80008000"
  float_negative_scale_times_zero_as_half: "0x8000"

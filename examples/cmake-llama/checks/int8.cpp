// Usage: check_int8 VALUE EXPECTED
#include "int8.h"

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const int got = to_int8(std::atof(argv[1]));
    if (got == std::atoi(argv[2])) return 0;
    std::printf("to_int8(%s) is %d, not %s\n", argv[1], got, argv[2]);
    return 1;
}

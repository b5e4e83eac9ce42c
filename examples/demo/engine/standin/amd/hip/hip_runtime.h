// A stand-in for AMD's header.
#pragma once
#include "../../device.h"

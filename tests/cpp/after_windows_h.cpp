// The headers compile after all of <windows.h>, and leave its macros as they were.
#include <windows.h>

// Microsoft's own headers define these, but not every copy of MinGW's does.
#ifndef max
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#endif
#ifndef small
#define small char
#endif

#include "nearmost/nearmost.hpp"

static_assert(max(1, 2) == 2 && min(1, 2) == 1 && sizeof(small) == 1);

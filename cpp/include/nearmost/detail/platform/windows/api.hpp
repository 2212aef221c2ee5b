// Includes <windows.h>, if the program has not, without leaving its lower-case macros behind.
#pragma once

#include "nearmost/detail/platform/push_macros.hpp"

// The old Winsock is left out, since it would keep the program from including <winsock2.h>.
#pragma push_macro("WIN32_LEAN_AND_MEAN")
#undef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#pragma pop_macro("WIN32_LEAN_AND_MEAN")

// Later Windows headers use these two, which stood for the empty macros far and near.
#undef FAR
#undef NEAR
#define FAR
#define NEAR

#include "nearmost/detail/platform/pop_macros.hpp"

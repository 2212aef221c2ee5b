// Hides the macros of <windows.h> that would rewrite our code, until pop_macros.hpp restores them.
// Every public header begins with this file and ends with that one, so neither has a guard.
#include "nearmost/detail/platform/config.hpp"

#pragma push_macro("far")
#pragma push_macro("max")
#pragma push_macro("min")
#pragma push_macro("near")
#pragma push_macro("small")
#undef far
#undef max
#undef min
#undef near
#undef small

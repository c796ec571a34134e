#pragma once

// Every entry point includes this first. MSVC tells the standard only in _MSVC_LANG.
#if __cplusplus <= 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG > 201703L)
#error "sluice needs C++20: compile with -std=c++20, or /std:c++20 on MSVC."
// GCC and clang go on after an #error and bury it under hundreds more. A missing file stops them.
#include <stopping here, since sluice needs C++20>
#endif

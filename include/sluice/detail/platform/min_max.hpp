#pragma once

// std::min and std::max of two values, and std::lower_bound without a comparison: all that the core
// needs of <algorithm>. The rest of libstdc++'s is slow to compile, so it is left out.
#include <cstddef>

#if defined(__GLIBCXX__) && __has_include(<bits/stl_algobase.h>)
#include <bits/stl_algobase.h>
#else
#include <algorithm>
#endif

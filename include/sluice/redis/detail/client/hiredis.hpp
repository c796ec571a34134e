#pragma once

// A hiredis that is built in the user's tree has no folder of its name on the include path. Its
// header comes first, since the system's may be of another version than the library that is linked.
#if __has_include(<hiredis.h>)
#include <hiredis.h>
#else
#include <hiredis/hiredis.h>
#endif

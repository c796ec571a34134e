#pragma once
#define USERS_HIREDIS
#include <hiredis/hiredis.h>

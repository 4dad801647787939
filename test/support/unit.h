/* cmocka, with the headers it needs first. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The name belongs to base/host.h. */
#undef fail

#include "support/host.h"

/* Sanitizers slow training fiftyfold, so they get short runs of the same code. */
#ifdef __SANITIZE_ADDRESS__
#define THOROUGH false
#else
#define THOROUGH true
#endif

#define assert_between(value, low, high)                                                           \
    do {                                                                                           \
        double checked = (value);                                                                  \
        if (!(checked >= (low) && checked <= (high))) {                                            \
            print_error("%s = %.9g, outside [%.9g, %.9g]\n", #value, checked, (double)(low),       \
                        (double)(high));                                                           \
            _fail(__FILE__, __LINE__);                                                             \
        }                                                                                          \
    } while (0)

#define assert_near(value, expected, tolerance)                                                    \
    assert_between(value, (expected) - (tolerance), (expected) + (tolerance))

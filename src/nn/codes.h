/* A short vector for each mode. A row's vector is those of its modes, side by side. */
#pragma once

#include "nn/layout.h"

typedef struct Codes {
    Layout blocks;  /* where each feature lies in a row's vector */
    Matrix *tables; /* [feature], each [mode][the block's width] */
} Codes;

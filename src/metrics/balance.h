/* SMOTE: a new row lies between a row and one of its nearest neighbours of the same class. */
#pragma once

#include "metrics/examples.h"

/* A copy in which smaller classes are filled up by interpolation (Chawla et al., 2002). */
Examples balance_by_smote(const Examples *training);

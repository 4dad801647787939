/* Elementwise work on float vectors, at the CPU's full width. Outputs may not overlap inputs. */
#pragma once

#include "base/blas.h"

/* sum += scale * addend */
void add_scaled(float *sum, float scale, const float *addend, int length);
/* sum += a * b */
void add_product(float *sum, const float *a, const float *b, int length);
/* product = a * b */
void set_product(float *product, const float *a, const float *b, int length);
void scale_vector(float *values, float scale, int length);
float dot(const float *a, const float *b, int length);

void matrix_clear(Matrix matrix);

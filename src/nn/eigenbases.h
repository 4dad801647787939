/*
 * The principal axes of weight matrices' gradients, along their inputs. Adam converges faster in
 * those axes when the inputs are correlated: one-sided SOAP (Vyas et al., 2024).
 */
#pragma once

#include "base/blas.h"

/* Starts as all zeros. */
typedef struct Eigenbases {
    struct Eigenbasis *blocks;
    int block_count;
    int steps;
} Eigenbases;

/* Keeps these views of one weight matrix's gradient and of Adam's momentum for it. */
void eigenbases_add(Eigenbases *bases, Matrix gradient, Matrix momentum);

/* Learns from the gradients, and turns them into the axes. The momentum turns as the axes do. */
void eigenbases_enter(Eigenbases *bases);

/* Turns back what has replaced the gradients. */
void eigenbases_leave(Eigenbases *bases);

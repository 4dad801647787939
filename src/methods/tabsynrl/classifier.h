/* Softmax regression of the target on the other features, trained by DP-SGD. */
#pragma once

#include "methods/gan/mixture.h"
#include "privacy/sgd.h"

#define MAX_CLASSES_TOLD 8

/*
 * Takes all the planned steps. The classes are the bins of `target`. Returns [mode][class]: a row's
 * logits are the sum over its modes, up to a constant for each class. The target's own are 0.
 */
Matrix train_classifier(const Training *training, const Mixture *mixture, Axis target);

/* The network that DP-SGD trains, with all its weights at 0. Its signal sets the inputs' sizes. */
SgdNetwork classifier_network(const Mixture *mixture, Axis target, double signal);

/* In place. */
void class_probabilities(float *logits, int class_count);

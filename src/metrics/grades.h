/* How good a classifier's predictions are. */
#pragma once

#include "metrics/examples.h"

typedef enum Grade {
    GRADE_ACCURACY,
    GRADE_F1,
    GRADE_ROC_AUC,
    GRADES,
} Grade;

/*
 * F1 and AUC are those of `positive_class`, or if that is -1 the means over the classes that the
 * test rows have. A grade that the test rows cannot give is NAN.
 */
void grade_predictions(double grades[GRADES], Matrix probabilities, const int *classes,
                       int positive_class);

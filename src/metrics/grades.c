#include "metrics/grades.h"

#include "base/common.h"
#include "metrics/table.h"

/* The chance that a row of the class outscores another row, with ties counting half. */
static double roc_auc(Matrix probabilities, const int *classes, int class)
{
    int rows = probabilities.rows, inside = 0, outside = 0;
    double *scores = ALLOCATE(double, rows);
    for (int row = 0; row < rows; row++)
        scores[classes[row] == class ? inside++ : rows - ++outside] =
            matrix_row(probabilities, row)[class];
    double *others = scores + inside, wins = 0;
    sort_numbers(scores, inside);
    sort_numbers(others, outside);
    for (int i = 0, below = 0, not_above = 0; i < inside; i++) {
        while (below < outside && others[below] < scores[i])
            below++;
        while (not_above < outside && others[not_above] <= scores[i])
            not_above++;
        wins += (below + not_above) / 2.0;
    }
    deallocate(scores);
    return wins / ((double)inside * outside);
}

void grade_predictions(double grades[GRADES], Matrix probabilities, const int *classes,
                       int positive_class)
{
    int actual[MAX_CLASSES] = {0}, predicted[MAX_CLASSES] = {0}, right[MAX_CLASSES] = {0};
    for (int row = 0; row < probabilities.rows; row++) {
        const float *of_row = matrix_row(probabilities, row);
        int guess = 0;
        for (int class = 1; class < probabilities.columns; class ++)
            if (of_row[class] > of_row[guess])
                guess = class;
        actual[classes[row]]++;
        predicted[guess]++;
        right[guess] += guess == classes[row];
    }
    double all_right = 0, f1 = 0, auc = 0, graded = 0;
    for (int class = 0; class < probabilities.columns; class ++) {
        all_right += right[class];
        if (actual[class] == 0 || (positive_class >= 0 && class != positive_class))
            continue;
        f1 += 2.0 * right[class] / (actual[class] + predicted[class]);
        auc += roc_auc(probabilities, classes, class);
        graded++;
    }
    grades[GRADE_ACCURACY] = all_right / probabilities.rows;
    grades[GRADE_F1] = f1 / graded;
    grades[GRADE_ROC_AUC] = auc / graded;
}

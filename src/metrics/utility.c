#include "metrics/utility.h"

#include "base/common.h"
#include "metrics/balance.h"
#include "metrics/forest.h"
#include "metrics/grades.h"
#include "metrics/logistic.h"

#define MAX_FEATURE_CELLS 4000000
#define ELIMINATED_SHARE 0.25

enum {
    BOTH = SIDES,
    ORIGINS
};
#define LEARNER_COUNT 2
static const Learner LEARNERS[LEARNER_COUNT] = {learn_logistic, learn_forest};

#define NAMES_BY_ORIGIN(stem)                                                                      \
    {                                                                                              \
        stem "_real", stem "_synthetic", stem "_both"                                              \
    }
#define NAMES_BY_LEARNER(grade)                                                                    \
    {                                                                                              \
        NAMES_BY_ORIGIN(grade "_logistic"), NAMES_BY_ORIGIN(grade "_forest")                       \
    }
static const char *const METRIC_NAMES[GRADES][LEARNER_COUNT][ORIGINS] = {
    NAMES_BY_LEARNER("accuracy"), NAMES_BY_LEARNER("f1"), NAMES_BY_LEARNER("roc_auc")};

typedef struct Experiment {
    UtilitySettings settings;
    Encoding encoding;
    int columns, positive_class;
    Examples examples[SIDES];
    /* Over the folds that gave a grade. */
    double sums[GRADES][LEARNER_COUNT][ORIGINS];
    int counts[GRADES][LEARNER_COUNT][ORIGINS];
} Experiment;

/* Deals each class's rows round the folds, so that every fold has about the same share of it. */
static int *assign_folds(const Examples *examples, int fold_count)
{
    int *folds = ALLOCATE(int, examples->features.rows), dealt = 0;
    for (int class = 0; class < examples->class_count; class ++)
        for (int row = 0; row < examples->features.rows; row++)
            if (examples->classes[row] == class)
                folds[row] = dealt++ % fold_count;
    return folds;
}

static Examples with_room_for(const Examples *like, int rows)
{
    Examples empty = {matrix_new(rows, like->features.columns), ALLOCATE(int, rows),
                      like->class_count};
    empty.features.rows = 0;
    return empty;
}

/* Appends the rows that are in the fold, or those that are not. */
static void append_rows(Examples *to, const Examples *from, const int *folds, int fold, bool inside)
{
    for (int row = 0; row < from->features.rows; row++) {
        if ((folds[row] == fold) != inside)
            continue;
        memcpy(matrix_row(to->features, to->features.rows), matrix_row(from->features, row),
               from->features.columns * sizeof(float));
        to->classes[to->features.rows++] = from->classes[row];
    }
}

static Matrix select_features(Matrix features, const int *selected, int count)
{
    Matrix selection = matrix_new(features.rows, count);
    for (int row = 0; row < features.rows; row++)
        for (int i = 0; i < count; i++)
            matrix_row(selection, row)[i] = matrix_row(features, row)[selected[i]];
    return selection;
}

/* Runs the learner on some of the features. */
static Matrix learn_from(Learner learner, const Examples *training, Matrix test,
                         const int *selected, int count, double *importance)
{
    Examples narrowed = *training;
    narrowed.features = select_features(training->features, selected, count);
    test = select_features(test, selected, count);
    Matrix probabilities = learner(&narrowed, test, importance);
    deallocate(narrowed.features.values);
    deallocate(test.values);
    return probabilities;
}

/* Drops all features of the least used column from the list, and returns its new length. */
static int drop_weakest_column(const int *column_of_feature, const double *use_of_column,
                               int *selected, int count)
{
    int weakest = column_of_feature[selected[0]], kept = 0;
    for (int i = 1; i < count; i++)
        if (use_of_column[column_of_feature[selected[i]]] < use_of_column[weakest])
            weakest = column_of_feature[selected[i]];
    for (int i = 0; i < count; i++)
        if (column_of_feature[selected[i]] != weakest)
            selected[kept++] = selected[i];
    return kept;
}

/* Recursive feature elimination (Guyon et al., 2002), by whole columns. */
static Matrix learn_with_elimination(const Experiment *experiment, Learner learner,
                                     const Examples *training, Matrix test)
{
    const int *column_of_feature = experiment->encoding.column_of_feature;
    int count = experiment->encoding.width, columns = 0, *selected = ALLOCATE(int, count);
    for (int feature = 0; feature < count; feature++) {
        selected[feature] = feature;
        columns += feature == 0 || column_of_feature[feature] != column_of_feature[feature - 1];
    }
    while (columns > experiment->settings.kept_columns) {
        double *importance = ALLOCATE(double, count), *use = ALLOCATE(double, experiment->columns);
        learn_from(learner, training, matrix_rows(test, 0, 0), selected, count, importance);
        for (int i = 0; i < count; i++)
            use[column_of_feature[selected[i]]] += importance[i];
        int goal =
            GREATER((int)(columns * (1 - ELIMINATED_SHARE)), experiment->settings.kept_columns);
        for (; columns > goal; columns--)
            count = drop_weakest_column(column_of_feature, use, selected, count);
        deallocate(importance);
        deallocate(use);
    }
    return learn_from(learner, training, test, selected, count, NULL);
}

/* Whatever looks at the classes happens here, where only the training rows' are at hand. */
static Matrix predict(const Experiment *experiment, Learner learner, const Examples *training,
                      Matrix test)
{
    return experiment->settings.kept_columns > 0
               ? learn_with_elimination(experiment, learner, training, test)
               : learner(training, test, NULL);
}

/* Frees the training rows. */
static void train_and_test(Experiment *experiment, int origin, Examples training,
                           const Examples *test)
{
    if (experiment->settings.smote) {
        Examples balanced = balance_by_smote(&training);
        examples_free(&training);
        training = balanced;
    }
    for (int learner = 0; learner < LEARNER_COUNT && training.features.rows > 0; learner++) {
        Matrix probabilities = predict(experiment, LEARNERS[learner], &training, test->features);
        double grades[GRADES];
        grade_predictions(grades, probabilities, test->classes, experiment->positive_class);
        deallocate(probabilities.values);
        for (Grade grade = 0; grade < GRADES; grade++) {
            if (isnan(grades[grade]))
                continue;
            experiment->sums[grade][learner][origin] += grades[grade];
            experiment->counts[grade][learner][origin]++;
        }
    }
    examples_free(&training);
}

/* The synthetic rows lose a fold too, so that equal tables give training sets of equal size. */
static void run_fold(Experiment *experiment, int *const folds[SIDES], int fold,
                     const Examples *test)
{
    const Examples *examples = experiment->examples;
    for (int origin = 0; origin < ORIGINS; origin++) {
        Examples training =
            with_room_for(test, examples[REAL].features.rows + examples[SYNTHETIC].features.rows);
        for (int side = 0; side < SIDES; side++)
            if (origin == side || origin == BOTH)
                append_rows(&training, &examples[side], folds[side], fold, false);
        train_and_test(experiment, origin, training, test);
    }
}

static void run_experiment(Experiment *experiment, const Examples *holdout)
{
    const Examples *real = &experiment->examples[REAL];
    int fold_count = experiment->settings.folds;
    int *const folds[SIDES] = {assign_folds(real, fold_count),
                               assign_folds(&experiment->examples[SYNTHETIC], fold_count)};
    if (holdout) {
        run_fold(experiment, folds, -1, holdout);
        return;
    }
    for (int fold = 0; fold < fold_count; fold++) {
        Examples test = with_room_for(real, real->features.rows / fold_count + 1);
        append_rows(&test, real, folds[REAL], fold, true);
        run_fold(experiment, folds, fold, &test);
        examples_free(&test);
    }
}

/* Returns why there can be no experiment, or NULL. */
static const char *prepare(Experiment *experiment, const Table tables[SIDES])
{
    const char *reason = empty_table_reason(tables[REAL].rows, tables[SYNTHETIC].rows);
    if (reason)
        return reason;
    Encoding *encoding = &experiment->encoding;
    *encoding = choose_encoding(&tables[REAL], experiment->settings.target);
    const KeyTable *classes = &encoding->classes;
    if (classes->size < 2)
        return "the target has fewer than two classes in the original";
    if (classes->size > MAX_CLASSES)
        return "the target has too many distinct values to be classes";
    if (encoding->width == 0)
        return "there is no other column to predict the target from";
    experiment->positive_class = classes->size > 2 ? -1 : classes->counts[1] <= classes->counts[0];
    experiment->settings.rows =
        LESSER(experiment->settings.rows, MAX_FEATURE_CELLS / encoding->width);
    for (Side side = REAL; side < SIDES; side++)
        experiment->examples[side] =
            encode_examples(encoding, &tables[side], experiment->settings.rows);
    return NULL;
}

static uint64_t hash_row(const Table *table, int row)
{
    uint64_t hash = 0;
    for (int column = 0; column < table->columns; column++)
        hash = hash_cell(hash, table_row(table, row)[column]);
    return hash;
}

/* The share of the holdout that is in the original too, scaled up if that was sampled. */
static double overlap(const Table *real, const Table *holdout)
{
    KeyTable rows = {0};
    for (int row = 0; row < real->rows; row++)
        key_table_add(&rows, hash_row(real, row));
    double shared = 0;
    for (int row = 0; row < holdout->rows; row++)
        shared += key_table_find(&rows, hash_row(holdout, row)) >= 0;
    key_table_free(&rows);
    return shared > 0 ? LESSER(shared / holdout->rows * (double)real->total_rows / real->rows, 1)
                      : 0;
}

static void add_grades(Scores *scores, const Experiment *experiment, const char *target,
                       const char *reason)
{
    for (Grade grade = 0; grade < GRADES; grade++) {
        for (int learner = 0; learner < LEARNER_COUNT; learner++) {
            for (int origin = 0; origin < ORIGINS; origin++) {
                int count = experiment->counts[grade][learner][origin];
                Score score = {METRIC_NAMES[grade][learner][origin], target, .reason = reason};
                if (count > 0)
                    score.value = experiment->sums[grade][learner][origin] / count;
                else if (!reason && origin == SYNTHETIC &&
                         experiment->examples[SYNTHETIC].features.rows == 0)
                    score.reason = "no synthetic row has one of the original's classes";
                else if (!reason)
                    score.reason = "the test rows do not have enough of each class";
                add_score(scores, score);
            }
        }
    }
}

void score_utility(Scores *scores, const Table tables[SIDES], const Table *holdout,
                   UtilitySettings settings)
{
    Experiment experiment = {settings, .columns = tables->columns};
    const char *reason = prepare(&experiment, tables);
    if (!reason && holdout) {
        Examples test = encode_examples(&experiment.encoding, holdout, experiment.settings.rows);
        run_experiment(&experiment, &test);
        examples_free(&test);
    } else if (!reason) {
        run_experiment(&experiment, NULL);
    }
    const char *target = tables->variables[settings.target].name;
    add_grades(scores, &experiment, target, reason);
    add_score(scores,
              (Score){"utility_rows", target, NULL, experiment.examples[REAL].features.rows});
    add_score(scores, (Score){"test_rows_in_training", target, NULL,
                              holdout ? overlap(&tables[REAL], holdout) : 1});
    for (Side side = REAL; side < SIDES; side++)
        examples_free(&experiment.examples[side]);
}

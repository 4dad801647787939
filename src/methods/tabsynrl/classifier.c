#include "methods/tabsynrl/classifier.h"

#include "base/common.h"
#include "base/simd.h"
#include "nn/vectors.h"

/* Beside a number's trend, whose variance is 1: the sizes of its bend, and of each mode's own
 * input. */
#define BEND_SIZE 0.4
#define ORDERED_MODE_SIZE 0.8F
#define OTHER_MODE_SIZE 1.3F
/* A rarer mode's input is larger, so that it is learnt as fast, while its rows outweigh the noise.
 */
#define COMMON_SHARE 0.2
#define TELLING_ROWS 120.0
/* A gradient is clipped where a typical row's probabilities are off by more than this. */
#define CLIPPED_ERROR 0.7
/* Over the features, whose inputs may all move together. */
#define LEARNING_RATE 30.0
#define MOMENTUM_DECAY 0.8F
/* The rate is lower at less signal than this, so that the weights stop short of the noise. */
#define FULL_SIGNAL 3000.0

/* A row's inputs are the codes of its modes. They have a mean of 0, and the target's is a bias. */
typedef struct Classifier {
    Layout layout;
    Axis target;
    Codes codes;
    float *squares;              /* [mode], of its code's norm */
    Matrix mode_logits;          /* [mode][class] */
    Matrix mode_sums, code_sums; /* gradients: [mode][class], [input][class] */
    /* The pass that DP-SGD is in. */
    const uint8_t *modes;
    int row_count;
    float errors[SGD_PASS_ROWS][MAX_CLASSES_TOLD];
} Classifier;

/* A trend and a bend over the ranks of ordered modes, and then one input for each mode. */
static Matrix feature_codes(const Domain *domain, const float *shares, double least_share)
{
    int count = domain->mode_count, ordered = domain->ordered_count;
    Matrix table = matrix_new(count, 2 + count);
    double total = 0, below = 0;
    for (int mode = 0; mode < ordered; mode++)
        total += shares[mode];
    for (int mode = 0; mode < count; below += shares[mode++]) {
        float *code = matrix_row(table, mode);
        bool has_rank = mode < ordered && ordered > 2;
        double rank = has_rank ? (2 * below + shares[mode]) / total - 1 : 0;
        code[0] = (float)(sqrt(3) * rank);
        code[1] = has_rank ? (float)(BEND_SIZE * sqrt(5) * (1.5 * rank * rank - 0.5)) : 0;
        code[2 + mode] = (float)((has_rank ? ORDERED_MODE_SIZE : OTHER_MODE_SIZE) *
                                 fmax(1, sqrt(COMMON_SHARE / (shares[mode] + least_share))));
    }
    float mean[2 + MAX_MODES] = {0};
    for (int mode = 0; mode < count; mode++)
        add_scaled(mean, shares[mode], matrix_row(table, mode), table.columns);
    for (int mode = 0; mode < count; mode++)
        add_scaled(matrix_row(table, mode), -1, mean, table.columns);
    return table;
}

static Classifier *classifier_new(const Mixture *mixture, Axis target, double signal)
{
    Layout layout = mixture->generator.layout;
    int features = layout.feature_count, modes = layout_width(layout);
    Classifier *self = ALLOCATE(Classifier, 1);
    *self = (Classifier){layout,
                         target,
                         {{features, ALLOCATE(int, features + 1)}, ALLOCATE(Matrix, features)},
                         ALLOCATE(float, modes),
                         matrix_new(modes, target.size),
                         matrix_new(modes, target.size)};
    for (int feature = 0; feature < features; feature++) {
        int first = layout.starts[feature];
        Matrix table = feature == target.feature
                           ? matrix_new(layout_modes(layout, feature), 1)
                           : feature_codes(&mixture->domains[feature], mixture->shares + first,
                                           TELLING_ROWS / signal);
        for (int mode = 0; mode < table.rows; mode++) {
            float *code = matrix_row(table, mode);
            code[0] = feature == target.feature ? 1 : code[0];
            self->squares[first + mode] = dot(code, code, table.columns);
        }
        self->codes.tables[feature] = table;
        self->codes.blocks.starts[feature + 1] = self->codes.blocks.starts[feature] + table.columns;
    }
    self->code_sums = matrix_new(layout_width(self->codes.blocks), target.size);
    return self;
}

void class_probabilities(float *logits, int class_count)
{
    float largest = logits[0], total = 0;
    for (int k = 1; k < class_count; k++)
        largest = GREATER(largest, logits[k]);
    for (int k = 0; k < class_count; k++)
        total += logits[k] = fast_exp(GREATER(logits[k] - largest, -30));
    for (int k = 0; k < class_count; k++)
        logits[k] /= total;
}

/* A row's gradient is the outer product of its inputs and its errors, so their norms multiply. */
static void gradient_norms(void *state, const uint8_t *modes, int row_count, float *norms)
{
    Classifier *self = state;
    int classes = self->target.size;
    self->modes = modes;
    self->row_count = row_count;
    for (int row = 0; row < row_count; row++, modes += self->layout.feature_count) {
        float *errors = memset(self->errors[row], 0, sizeof self->errors[row]);
        double square = 0;
        for (int feature = 0; feature < self->layout.feature_count; feature++) {
            int mode = self->layout.starts[feature] + modes[feature];
            square += self->squares[mode];
            for (int k = 0; k < classes; k++)
                errors[k] += matrix_row(self->mode_logits, mode)[k];
        }
        class_probabilities(errors, classes);
        errors[axis_bin(self->target, modes[self->target.feature])] -= 1;
        norms[row] = (float)sqrt(square * dot(errors, errors, classes));
    }
}

static void add_gradients(void *state, const float *factors, float *sum)
{
    Classifier *self = state;
    const uint8_t *modes = self->modes;
    matrix_clear(self->mode_sums);
    for (int row = 0; row < self->row_count; row++, modes += self->layout.feature_count) {
        for (int feature = 0; feature < self->layout.feature_count && factors[row] != 0;
             feature++) {
            float *sums =
                matrix_row(self->mode_sums, self->layout.starts[feature] + modes[feature]);
            for (int k = 0; k < self->target.size; k++)
                sums[k] += factors[row] * self->errors[row][k];
        }
    }
    modes_to_codes(&self->codes, self->mode_sums, self->code_sums);
    add_scaled(sum, 1, self->code_sums.values, self->code_sums.rows * self->code_sums.columns);
}

SgdNetwork classifier_network(const Mixture *mixture, Axis target, double signal)
{
    Classifier *self = classifier_new(mixture, target, signal);
    return (SgdNetwork){self, self->code_sums.rows * target.size, gradient_norms, add_gradients};
}

static void set_weights(Classifier *self, Matrix weights)
{
    matrix_clear(self->mode_logits);
    codes_to_modes(&self->codes, weights, self->mode_logits);
}

/* Plain momentum, since Adam would give an input that is all noise as long a step as any other. */
Matrix train_classifier(const Training *training, const Mixture *mixture, Axis target)
{
    int steps = training->plan.sgd_steps;
    double batch =
        training->plan.sgd_sampling_rate * training->rows * real_row_weight(training->curator);
    double signal = batch * sqrt(steps) / curator_noise_multiplier(training->curator);
    SgdNetwork network = classifier_network(mixture, target, signal);
    Classifier *self = network.state;
    int inputs = self->code_sums.rows, count = network.parameter_count;
    Sgd *sgd = sgd_open(training->curator, network);
    double square = dot(self->squares, mixture->shares, layout_width(self->layout));
    double clip = CLIPPED_ERROR * sqrt(square);
    double rate = LEARNING_RATE / square * fmin(1, signal / FULL_SIGNAL);

    Matrix weights = matrix_new(inputs, target.size), mean = matrix_new(inputs, target.size);
    float *gradient = ALLOCATE(float, count), *momentum = ALLOCATE(float, count);
    for (int step = 0; step < steps; step++) {
        set_weights(self, weights);
        measure_gradient(sgd, (float)clip, gradient);
        scale_vector(momentum, MOMENTUM_DECAY, count);
        add_scaled(momentum, (float)((1 - MOMENTUM_DECAY) * clip / batch), gradient, count);
        add_scaled(weights.values, (float)-rate, momentum, count);
        /* The result is a mean of the steps' weights, in which later ones count for more. */
        add_scaled(mean.values, 2.F * (float)(step + 1) / (float)steps / (float)(steps + 1),
                   weights.values, count);
    }
    set_weights(self, mean);
    matrix_clear(feature_of(mixture, self->mode_logits, target.feature));
    return self->mode_logits;
}

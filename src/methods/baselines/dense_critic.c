#include "methods/baselines/dense_critic.h"

#include "base/common.h"
#include "base/simd.h"
#include "methods/baselines/pate.h"
#include "nn/critic.h"
#include "nn/vectors.h"

#define MOMENTUM_DECAY 0.5F
#define VARIANCE_DECAY 0.99F
#define PENALTY_WEIGHT 10.F
#define MAX_BATCH_ROWS 4096
/* The height of the one-hot condition, beside codes of about 1. */
#define CONDITION_SIZE 2.F

/* With no penalty to hold it, a wide or fast critic learns the rows by heart. */
static const int LAYER_WIDTHS[] = {[LOGISTIC_LOSS] = 32, [WASSERSTEIN_LOSS] = 128};
static const float LEARNING_RATES[] = {[LOGISTIC_LOSS] = 0.0015F, [WASSERSTEIN_LOSS] = 0.003F};

struct DenseCritic {
    CriticLoss loss;
    Conditions *conditions;
    Pate *pate; /* NULL unless this is a student */
    int packed_rows, batch_rows;
    int row_width; /* a row's codes, then its group as one-hot if real rows are drawn by groups */
    Critic critic;
    CriticPass real, generated;
    uint8_t *generated_modes; /* [point][feature] */
    Adam adam;
    float *gradient;
};

DenseCritic *dense_critic_new(const Recipe *recipe, const Training *training,
                              Conditions *conditions, int steps)
{
    DenseCritic *self = ALLOCATE(DenseCritic, 1);
    int packed = GREATER(recipe->packed_rows, 1);
    int batch = LESSER(training->settings->batch_size ?: SLICE_POINTS, MAX_BATCH_ROWS);
    *self = (DenseCritic){recipe->loss, conditions, .packed_rows = packed,
                          .batch_rows = (batch + packed - 1) / packed * packed,
                          .row_width = layout_width(conditions->codes.blocks)};
    if (recipe->has_teachers)
        self->pate = pate_new(training, &conditions->codes, steps * self->batch_rows);
    else
        self->row_width += conditions->group_count;

    Critic *critic = &self->critic;
    critic->dense_width = packed * self->row_width;
    int width = LAYER_WIDTHS[recipe->loss];
    LayerWidths layers = affordable_layers(training->settings->critic_layers,
                                           (LayerWidths){2, {width, width}}, critic->dense_width);
    critic->layer_count = layers.count;
    memcpy(critic->widths, layers.widths, sizeof layers.widths);
    critic_initialise(critic, &conditions->random);
    self->real = critic_pass_new(critic);
    self->generated = critic_pass_new(critic);
    self->generated_modes = allocate(SLICE_POINTS, training->feature_count);
    self->adam = adam_new(critic->parameter_count, MOMENTUM_DECAY, VARIANCE_DECAY);
    self->gradient = ALLOCATE(float, critic->parameter_count);
    return self;
}

/* The rows of a pack lie side by side, so a pass's inputs can also be read as [point][input]. */
static Matrix unpacked(const DenseCritic *self, const CriticPass *pass)
{
    return (Matrix){pass->inputs.values, pass->row_count * self->packed_rows, self->row_width,
                    self->row_width};
}

/* Scores a real or a generated row for each of the first `count` points. */
static void score_rows(DenseCritic *self, CriticPass *pass, int count)
{
    const Codes *codes = &self->conditions->codes;
    int code_width = layout_width(codes->blocks);
    pass->row_count = count / self->packed_rows;
    for (int point = 0; point < count; point++) {
        float *vector = matrix_row(unpacked(self, pass), point);
        encode_row(codes,
                   pass == &self->real
                       ? draw_real_row(self->conditions, point)
                       : self->generated_modes + point * codes->blocks.feature_count,
                   vector);
        memset(vector + code_width, 0, (self->row_width - code_width) * sizeof(float));
        if (self->row_width > code_width)
            vector[code_width + self->conditions->point_groups[point]] = CONDITION_SIZE;
    }
    critic_evaluate(&self->critic, pass);
}

/* The derivative of the loss by a score. The label is 1 for a real row and 0 for a generated one.
 */
static float loss_slope(const DenseCritic *self, float score, float label)
{
    return self->loss == WASSERSTEIN_LOSS ? 1 - 2 * label : 1 / (1 + fast_exp(-score)) - label;
}

/* Each row has its own label, or without `labels` the common one. */
static void add_loss_gradient(DenseCritic *self, CriticPass *pass, const float *labels,
                              float common_label)
{
    check_cancel();
    float slopes[MAX_PASS_ROWS];
    for (int row = 0; row < pass->row_count; row++)
        slopes[row] = loss_slope(self, pass->scores[row], labels ? labels[row] : common_label);
    critic_scale_rows(&self->critic, pass, slopes);
    critic_add_gradient(&self->critic, pass, self->gradient);
}

/* At a random place between each real row and its generated one. */
static void add_penalty_gradient(DenseCritic *self)
{
    check_cancel();
    Matrix between = self->real.inputs;
    for (int row = 0; row < self->real.row_count; row++) {
        float along = (float)random_unit(&self->conditions->random);
        scale_vector(matrix_row(between, row), 1 - along, between.columns);
        add_scaled(matrix_row(between, row), along, matrix_row(self->generated.inputs, row),
                   between.columns);
    }
    critic_evaluate(&self->critic, &self->real);
    critic_add_penalty(&self->critic, &self->real, PENALTY_WEIGHT, self->gradient);
}

static void add_pass_gradient(DenseCritic *self, const Mixture *mixture, int count)
{
    mixture_draw_points(mixture, 0, SLICE_POINTS, &self->conditions->random, self->generated_modes);
    score_rows(self, &self->generated, count);
    if (self->pate) {
        float labels[SLICE_POINTS];
        label_by_votes(self->pate, mixture, self->generated_modes, count, labels);
        add_loss_gradient(self, &self->generated, labels, 0);
        return;
    }
    add_loss_gradient(self, &self->generated, NULL, 0);
    score_rows(self, &self->real, count);
    add_loss_gradient(self, &self->real, NULL, 1);
    if (self->loss == WASSERSTEIN_LOSS)
        add_penalty_gradient(self);
}

void dense_critic_step(DenseCritic *self, const Mixture *mixture)
{
    int count = self->critic.parameter_count;
    memset(self->gradient, 0, count * sizeof(float));
    for (int done = 0; done < self->batch_rows; done += SLICE_POINTS)
        add_pass_gradient(self, mixture, LESSER(self->batch_rows - done, SLICE_POINTS));
    adam_step(&self->adam, self->critic.parameters, self->gradient, LEARNING_RATES[self->loss]);
}

static void forward(void *state, const Mixture *mixture, int slice)
{
    DenseCritic *self = state;
    mixture_draw_points(mixture, slice * SLICE_POINTS, SLICE_POINTS, &self->conditions->random,
                        self->generated_modes);
    score_rows(self, &self->generated, SLICE_POINTS);
}

/*
 * Straight through: the gradient at the drawn row stands for that of the probabilities. Teachers
 * know rows at their true shares, so for a student the points count by their weights.
 */
static void backward(void *state, const Mixture *mixture, int slice)
{
    DenseCritic *self = state;
    CriticPass *pass = &self->generated;
    float slopes[MAX_PASS_ROWS];
    for (int row = 0; row < pass->row_count; row++)
        slopes[row] = loss_slope(self, pass->scores[row], 1) *
                      (self->pate ? mixture->weights[row] : 1.F / (float)pass->row_count);
    critic_scale_rows(&self->critic, pass, slopes);
    critic_differentiate_inputs(&self->critic, pass);
    const Codes *codes = &self->conditions->codes;
    for (int feature = 0; feature < codes->blocks.feature_count; feature++) {
        Matrix table = codes->tables[feature];
        Matrix block =
            matrix_columns(unpacked(self, pass), codes->blocks.starts[feature], table.columns);
        multiply(feature_of(mixture, mixture->pass.mode_gradients, feature), 1, table,
                 transposed(block), 1);
    }
}

LossTerm dense_critic_loss(DenseCritic *self)
{
    return (LossTerm){self, forward, NULL, backward};
}

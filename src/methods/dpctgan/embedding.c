#include "methods/dpctgan/embedding.h"

#include <math.h>

#include "base/common.h"
#include "marginals/resolutions.h"
#include "nn/vectors.h"

#define MAX_CONTRASTS 16
#define MAX_DEGREE 6
/* Further contrasts are dropped past this width; each feature's first never is. */
#define MAX_WIDTH 160
/* In standard deviations. A rarer mode's contrast is damped, or its rows would all be clipped. */
#define LARGEST_SCORE 3.2
/* How fast the dependence to be expected falls with a trend's degree, and with a mode's rank. */
#define DEGREE_DECAY 1.0
#define RANK_DECAY 0.5
/* The most noise on a correlation that is worth having, relative to the squared priority. */
#define TOLERATED_NOISE 1.0
/* Clipping near the typical norm costs little, as its effect is estimated and undone. */
#define CLIP_RATIO 0.9
/* The scale of the other features when there is a target. */
#define OFF_TARGET_SCALE 0.5

typedef struct Contrast {
    float values[MAX_MODES]; /* of variance 1 */
    double priority;         /* up to 1 */
    double scale;            /* up to 1 */
} Contrast;

/* The first of them is the constant, which is not measured. */
typedef struct Contrasts {
    const float *shares;
    int mode_count;
    int count;
    Contrast items[MAX_CONTRASTS + 1];
} Contrasts;

static float covariance(const Contrasts *contrasts, const float *a, const float *b)
{
    float product[MAX_MODES];
    set_product(product, a, b, contrasts->mode_count);
    return dot(product, contrasts->shares, contrasts->mode_count);
}

/* Gram-Schmidt: keeps what is new in the contrast, if anything. */
static void add_contrast(Contrasts *contrasts, Contrast added)
{
    for (int i = 0; i < contrasts->count; i++) {
        const float *earlier = contrasts->items[i].values;
        add_scaled(added.values, -covariance(contrasts, added.values, earlier), earlier,
                   contrasts->mode_count);
    }
    float deviation = sqrtf(covariance(contrasts, added.values, added.values));
    if (deviation < 1e-3F)
        return;
    float largest = 0;
    for (int mode = 0; mode < contrasts->mode_count; mode++)
        largest = fmaxf(largest, fabsf(added.values[mode] /= deviation));
    double damping = fmin(1, LARGEST_SCORE / largest);
    added.scale = sqrt(added.priority) * damping;
    added.priority *= damping;
    contrasts->items[contrasts->count++] = added;
}

/* Powers of the rank, which no outlier can stretch. */
static void add_trends(Contrasts *contrasts, int ordered_count)
{
    const float *shares = contrasts->shares;
    double ordered_share = 0;
    for (int mode = 0; mode < ordered_count; mode++)
        ordered_share += shares[mode];
    for (int degree = 1; degree < ordered_count && degree <= MAX_DEGREE; degree++) {
        Contrast trend = {.priority = pow(degree, -DEGREE_DECAY)};
        double below = 0;
        for (int mode = 0; mode < ordered_count; below += shares[mode++])
            trend.values[mode] = (float)pow((2 * below + shares[mode]) / ordered_share - 1, degree);
        add_contrast(contrasts, trend);
    }
}

static void add_indicators(Contrasts *contrasts, int first_mode)
{
    bool used[MAX_MODES] = {0};
    for (int rank = 1;
         rank <= contrasts->mode_count - first_mode && contrasts->count <= MAX_CONTRASTS; rank++) {
        int commonest = first_mode;
        for (int mode = first_mode; mode < contrasts->mode_count; mode++)
            if (!used[mode] &&
                (used[commonest] || contrasts->shares[mode] > contrasts->shares[commonest]))
                commonest = mode;
        used[commonest] = true;
        Contrast indicator = {.priority = pow(rank, -RANK_DECAY)};
        indicator.values[commonest] = 1;
        add_contrast(contrasts, indicator);
    }
}

static void list_contrasts(Contrasts *contrasts, const Domain *domain)
{
    *contrasts = (Contrasts){mode_shares(domain), domain->mode_count, 1};
    for (int mode = 0; mode < domain->mode_count; mode++)
        contrasts->items[0].values[mode] = 1;
    add_trends(contrasts, domain->ordered_count);
    add_indicators(contrasts, domain->ordered_count);
}

static void drop_contrasts_below(Contrasts *contrasts, double priority)
{
    int kept = LESSER(contrasts->count, 2);
    for (int i = kept; i < contrasts->count; i++)
        if (contrasts->items[i].priority >= priority)
            contrasts->items[kept++] = contrasts->items[i];
    contrasts->count = kept;
}

static double mean_square(const Contrasts *contrasts)
{
    double sum = 0;
    for (int i = 1; i < contrasts->count; i++)
        sum += contrasts->items[i].scale * contrasts->items[i].scale;
    return sum;
}

/* Each contrast adds to the sensitivity, and so to the noise on all the others. */
static void drop_weak_contrasts(Contrasts *contrasts, int feature_count, double relative_noise)
{
    for (int step = 60; step > 0; step--) {
        double priority = pow(0.95, step);
        double sensitivity = 0;
        int width = 0;
        for (int feature = 0; feature < feature_count; feature++) {
            drop_contrasts_below(&contrasts[feature], priority);
            sensitivity += mean_square(&contrasts[feature]);
            width += contrasts[feature].count - 1;
        }
        if (width <= MAX_WIDTH &&
            sensitivity * relative_noise <= TOLERATED_NOISE * priority * priority)
            return;
    }
}

Embedding embed_features(const Training *training, double noise)
{
    int feature_count = training->feature_count;
    Contrasts *contrasts = ALLOCATE(Contrasts, feature_count);
    for (int feature = 0; feature < feature_count; feature++)
        list_contrasts(&contrasts[feature], &training->domains[feature]);
    drop_weak_contrasts(contrasts, feature_count, noise / training->rows);

    Embedding embedding = {{feature_count, ALLOCATE(int, feature_count + 1)},
                           ALLOCATE(float *, feature_count)};
    double earlier_squares = 0;
    double product_squares = 0;
    for (int feature = 0; feature < feature_count; feature++) {
        const Contrasts *own = &contrasts[feature];
        int width = own->count - 1;
        bool off_target = training->target_feature >= 0 && training->target_feature != feature;
        double unit = MAX_SCORE / LARGEST_SCORE * (off_target ? OFF_TARGET_SCALE : 1);
        /* A feature of many contrasts may not take more of the sensitivity than a flag does. */
        unit /= sqrt(fmax(1, mean_square(own)));
        embedding.blocks.starts[feature + 1] = embedding.blocks.starts[feature] + width;
        float *score = embedding.scores[feature] = allocate(own->mode_count, width * sizeof(float));
        for (int mode = 0; mode < own->mode_count; mode++)
            for (int i = 1; i <= width; i++)
                *score++ = (float)round(unit * own->items[i].scale * own->items[i].values[mode]);
        product_squares += earlier_squares * unit * unit * mean_square(own);
        earlier_squares += unit * unit * mean_square(own);
    }
    embedding.clip = 1 + CLIP_RATIO * sqrt(product_squares);
    deallocate(contrasts);
    return embedding;
}

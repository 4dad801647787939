#include "methods/baselines/codes.h"

#include <math.h>

#include "base/common.h"
#include "marginals/resolutions.h"

#define MAX_WAVES 4
/* How fast a wave's size falls with its frequency. */
#define WAVE_DECAY 1.0
/* Added to a variance before scaling by it, so that a rare mode's code stays moderate. */
#define VARIANCE_FLOOR 0.03

static void standardise(Matrix table, int column, const float *shares, double size)
{
    double mean = 0, square = 0;
    for (int mode = 0; mode < table.rows; mode++) {
        double value = matrix_row(table, mode)[column];
        mean += shares[mode] * value;
        square += shares[mode] * value * value;
    }
    double scale = size / sqrt(square - mean * mean + VARIANCE_FLOOR);
    for (int mode = 0; mode < table.rows; mode++) {
        float *value = &matrix_row(table, mode)[column];
        *value = (float)((*value - mean) * scale);
    }
}

static Matrix code_table(const Domain *domain)
{
    const float *shares = mode_shares(domain);
    int ordered = domain->ordered_count, others = domain->mode_count - ordered;
    int waves = CLAMP(ordered - 1, 0, MAX_WAVES);
    Matrix table = matrix_new(domain->mode_count, GREATER(waves + others, 1));
    for (int wave = 0; wave < waves; wave++) {
        for (int mode = 0; mode < ordered; mode++)
            matrix_row(table, mode)[wave] = (float)cos(M_PI * (wave + 1) * (mode + 0.5) / ordered);
        standardise(table, wave, shares, pow(wave + 1, -WAVE_DECAY));
    }
    for (int other = 0; other < others; other++) {
        matrix_row(table, ordered + other)[waves + other] = 1;
        standardise(table, waves + other, shares, pow(2 * others, -0.25));
    }
    return table;
}

Codes codes_new(const Domain *domains, int feature_count)
{
    Codes codes = {{feature_count, ALLOCATE(int, feature_count + 1)},
                   ALLOCATE(Matrix, feature_count)};
    for (int feature = 0; feature < feature_count; feature++) {
        codes.tables[feature] = code_table(&domains[feature]);
        codes.blocks.starts[feature + 1] =
            codes.blocks.starts[feature] + codes.tables[feature].columns;
    }
    return codes;
}

void encode_row(const Codes *codes, const uint8_t *modes, float *vector)
{
    for (int feature = 0; feature < codes->blocks.feature_count; feature++) {
        Matrix table = codes->tables[feature];
        memcpy(vector, matrix_row(table, modes[feature]), table.columns * sizeof(float));
        vector += table.columns;
    }
}

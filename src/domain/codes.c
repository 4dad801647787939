#include "domain/codes.h"

#include "base/common.h"

/* See Survey.difficulty. The shares of a feature that is given hardly matter. */
#define DIFFICULTY_PER_CODE 0.2
#define GIVEN_DIFFICULTY 0.08
#define ECHO_DIFFICULTY 0.02

static int code_count(const Feature *feature)
{
    return feature->kind == FEATURE_NUMBER ? (int)feature->max + 1 : feature->label_count;
}

static void open_codes(Survey *survey)
{
    const Feature *feature = survey->feature;
    survey->difficulty = feature->is_echo    ? ECHO_DIFFICULTY
                         : feature->is_given ? GIVEN_DIFFICULTY
                                             : DIFFICULTY_PER_CODE * code_count(feature);
}

/* NULL comes after the codes. */
static int code_of(const void *context, Cell cell)
{
    const Feature *feature = context;
    if (cell_is_null(cell))
        return code_count(feature);
    return feature->kind == FEATURE_NUMBER ? (int)cell.number : (int)cell.key;
}

static int null_flag(const void *context, Cell cell)
{
    return cell_is_null(cell);
}

/* One histogram is enough, once the other features have shown how much they need. */
static void count_codes(Survey *survey, int round)
{
    const Feature *feature = survey->feature;
    if (round < ROUNDS - 1)
        return;
    Binning binning = feature->is_echo ? (Binning){2, null_flag}
                                       : (Binning){code_count(feature) + 1, code_of, feature};
    survey->sampling_rate = 1;
    survey->state = survey_measure(survey, binning, survey->allowance);
}

static NoisyCount count_no_rows(const Survey *survey)
{
    return UNMEASURED;
}

/* The stage may have run out of budget before the last round. */
static NoisyCount *counts_of(const Survey *survey, int size)
{
    NoisyCount *counts = survey->state ?: ALLOCATE(NoisyCount, size);
    for (int i = 0; !survey->state && i < size; i++)
        counts[i] = (NoisyCount){survey->rows.count / size, pow(survey->rows.count, 2)};
    return counts;
}

static Domain close_codes(Survey *survey)
{
    const Feature *feature = survey->feature;
    int codes = code_count(feature);
    NoisyCount *counts = counts_of(survey, codes + 1);
    int modes = codes + noisy_passes(counts[codes], survey->risk);
    fit_to_total(counts, modes, survey->rows);
    Domain domain = {ALLOCATE(DomainMode, modes), modes,
                     feature->kind == FEATURE_NUMBER ? codes : 0};
    for (int code = 0; code < modes; code++) {
        Bin bin = code == codes ? (Bin){BIN_NULL}
                  : feature->kind == FEATURE_NUMBER
                      ? (Bin){BIN_NUMBERS, .low = code, .high = code, .step = 1}
                      : (Bin){BIN_LABEL, .label = feature->labels[code]};
        /* Rows will be drawn given this code, however few the noise has left it. */
        if (feature->is_given)
            counts[code].count = fmax(counts[code].count, survey->rows.count / (10 * modes));
        domain.modes[code] = single_mode(bin, counts[code]);
    }
    survey_code(survey, &domain, code_of, feature);
    deallocate(counts);
    return domain;
}

/* Its original has been closed, and has coded it. */
static Domain close_echo(Survey *survey)
{
    NoisyCount *counts = counts_of(survey, 2);
    Domain domain = survey->echoed;
    int null_mode = echo_null_mode(&domain);
    double rows = survey->rows.count, others = 1;
    NoisyCount nulls = {CLAMP(counts[1].count, 0.01 * rows, 0.99 * rows), counts[1].variance};
    for (int mode = 0; mode < domain.mode_count; mode++)
        others += mode == null_mode ? 0 : domain.modes[mode].count;
    for (int mode = 0; mode < domain.mode_count; mode++) {
        DomainMode *own = &domain.modes[mode];
        own->count = mode == null_mode ? nulls.count : own->count * (rows - nulls.count) / others;
        own->variance = mode == null_mode ? nulls.variance : 2 * own->variance;
    }
    deallocate(counts);
    return domain;
}

const SurveyMethod CODE_SURVEY = {open_codes, count_codes, count_no_rows, close_codes};
const SurveyMethod ECHO_SURVEY = {open_codes, count_codes, count_no_rows, close_echo};

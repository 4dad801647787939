#include "metrics/columns.h"

#include "base/common.h"
#include "metrics/kolmogorov.h"

static const char *no_values_reason(const Profile *profile)
{
    const char *reason = empty_table_reason(profile->rows[REAL], profile->rows[SYNTHETIC]);
    return reason                                  ? reason
           : present_rows(profile, REAL) == 0      ? "the column is all NULL in the original"
           : present_rows(profile, SYNTHETIC) == 0 ? "the column is all NULL in the synthetic rows"
                                                   : NULL;
}

static double share_of_present(const Profile *profile, Side side, int level)
{
    return (double)profile->counts[side][level] / present_rows(profile, side);
}

static double total_variation(const Profile *profile)
{
    double sum = 0;
    for (int level = MISSING_LEVEL + 1; level < profile->level_count; level++)
        sum += fabs(share_of_present(profile, REAL, level) -
                    share_of_present(profile, SYNTHETIC, level));
    return LESSER(sum / 2, 1);
}

/* In bits, so that it lies between 0 and 1. */
static double jensen_shannon_distance(const Profile *profile)
{
    double sum = 0;
    for (int level = MISSING_LEVEL + 1; level < profile->level_count; level++) {
        double shares[SIDES] = {share_of_present(profile, REAL, level),
                                share_of_present(profile, SYNTHETIC, level)};
        for (Side side = REAL; side < SIDES; side++)
            if (shares[side] > 0)
                sum += shares[side] * log2(2 * shares[side] / (shares[REAL] + shares[SYNTHETIC]));
    }
    return sqrt(CLAMP(sum / 2, 0, 1));
}

/* The area between the cumulative curves. */
static double wasserstein_distance(Numbers first, Numbers second)
{
    double half_area = 0, previous = 0;
    for (int i = 0, j = 0; i < first.count || j < second.count;) {
        double gap = fabs((double)i / first.count - (double)j / second.count);
        bool from_first =
            j == second.count || (i < first.count && first.values[i] < second.values[j]);
        double value = from_first ? first.values[i++] : second.values[j++];
        half_area += gap * (value / 2 - previous / 2);
        previous = value;
    }
    return 2 * half_area;
}

static Score score_numbers(Scores *scores, const Table tables[SIDES], int column,
                           const char *reason, bool detailed)
{
    const char *name = tables->variables[column].name;
    Numbers real = sorted_column(&tables[REAL], column);
    Numbers synthetic = sorted_column(&tables[SYNTHETIC], column);
    Score ks = {"ks", name, NULL, reason ? 0 : ks_statistic(real, synthetic), reason};
    add_score(scores, ks);
    if (detailed) {
        double p_value = ks_p_value(ks.value, real.count, synthetic.count);
        add_score(scores, (Score){"ks_p_value", name, NULL, p_value, reason});
        Numbers first = finite_numbers(real), second = finite_numbers(synthetic);
        if (!reason && (first.count == 0 || second.count == 0))
            reason = "the column has no finite value in one of the relations";
        double distance = reason ? 0 : wasserstein_distance(first, second);
        add_score(scores, (Score){"wasserstein", name, NULL, distance, reason});
    }
    deallocate(real.values);
    deallocate(synthetic.values);
    return ks;
}

static Score score_categories(Scores *scores, const Profile *profile, const char *reason)
{
    Score tvd = {"tvd", profile->variable.name, NULL, reason ? 0 : total_variation(profile),
                 reason};
    add_score(scores, tvd);
    return tvd;
}

static void score_null_rate(Scores *scores, const Profile *profile)
{
    Score error = {"null_rate_error", profile->variable.name,
                   .reason = empty_table_reason(profile->rows[REAL], profile->rows[SYNTHETIC])};
    if (!error.reason)
        error.value =
            fabs((double)profile->counts[REAL][MISSING_LEVEL] / profile->rows[REAL] -
                 (double)profile->counts[SYNTHETIC][MISSING_LEVEL] / profile->rows[SYNTHETIC]);
    add_score(scores, error);
}

void score_columns(Scores *scores, const Table tables[SIDES], const Profile *profiles,
                   bool detailed)
{
    double sum = 0;
    int scored = 0;
    for (int column = 0; column < tables->columns; column++) {
        const Profile *profile = &profiles[column];
        const char *reason = no_values_reason(profile);
        Score shape = profile->variable.is_number
                          ? score_numbers(scores, tables, column, reason, detailed)
                          : score_categories(scores, profile, reason);
        if (!reason) {
            sum += 1 - shape.value;
            scored++;
        }
        if (detailed) {
            double distance = reason ? 0 : jensen_shannon_distance(profile);
            add_score(scores, (Score){"jensen_shannon", shape.column, NULL, distance, reason});
            score_null_rate(scores, profile);
        }
    }
    const char *reason = empty_table_reason(tables[REAL].rows, tables[SYNTHETIC].rows);
    if (!reason && scored == 0)
        reason = "no column could be scored";
    add_score(scores,
              (Score){"column_shapes", .value = sum / GREATER(scored, 1), .reason = reason});
}

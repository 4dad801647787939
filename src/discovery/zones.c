/*
 * Where clocks are put forward in summer, people's hours in UTC move with the seasons. So the right
 * zone is one in which summer's hours match winter's. Of those, it is one whose night is quiet.
 */
#include "discovery/zones.h"

#include "model/calendar.h"

#define HOURS 24
#define MICROSECONDS_PER_HOUR 3600e6
#define SHARE_NOISE 0.001
/* The middles of January and July 2024, and how much better than the first another zone must be. */
#define WINTER_DAY 8780
#define SUMMER_DAY 8962
#define BETTER_MATCH 0.02
#define QUIETER_NIGHT 0.25

enum {
    WINTER,
    SUMMER,
    SEASON_COUNT,
};

/* The months in which countries change their clocks count in neither season. */
static int hour_and_season(const void *context, const Cell *row)
{
    const Probe *probe = context;
    double moment = row[probe->feature].number * probe->traits->unit;
    double month = date_part(PART_MONTH, moment);
    int season = month >= 5 && month <= 9 ? SUMMER : month <= 2 || month >= 11 ? WINTER : NONE;
    return season == NONE ? NONE : season * HOURS + (int)date_part(PART_HOUR, moment);
}

typedef struct ZoneFit {
    double mismatch; /* the total variation between the two seasons' hours */
    double lateness; /* from 0 if all rows are at the day's middle, to 1 if all are at its end */
} ZoneFit;

/* `shares` is by season and hour in UTC, and sums to 1 in each season. */
static ZoneFit fit_zone(const Zone *zone, const double *shares, double middle)
{
    double local[SEASON_COUNT][HOURS];
    for (int season = 0; season < SEASON_COUNT; season++) {
        double day = season == WINTER ? WINTER_DAY : SUMMER_DAY;
        int offset = (int)floor(zone->offset_at(zone->rules, day * MICROSECONDS_PER_DAY) /
                                MICROSECONDS_PER_HOUR);
        for (int hour = 0; hour < HOURS; hour++)
            local[season][((hour + offset) % HOURS + HOURS) % HOURS] =
                shares[season * HOURS + hour];
    }
    ZoneFit fit = {0};
    for (int hour = 0; hour < HOURS; hour++) {
        fit.mismatch += fabs(local[WINTER][hour] - local[SUMMER][hour]) / 2;
        fit.lateness += (local[WINTER][hour] + local[SUMMER][hour]) *
                        (1 - cos((hour - middle) * 2 * M_PI / HOURS)) / 4;
    }
    return fit;
}

/* Returns the noise on a share. A season without rows is taken to be like the other. */
static double measure_hours(Discovery *discovery, const Probe *probe, double *shares,
                            bool *has_seasons)
{
    const Estimate *counts = estimate_shares(
        discovery, (RowBinning){SEASON_COUNT * HOURS, hour_and_season, probe, {&probe->feature, 1}},
        SHARE_NOISE, 2);
    double totals[SEASON_COUNT] = {0};
    for (int bin = 0; bin < SEASON_COUNT * HOURS; bin++)
        totals[bin / HOURS] += counts[bin].value;
    int larger = totals[SUMMER] > totals[WINTER];
    *has_seasons = totals[1 - larger] > totals[larger] / 8;
    for (int bin = 0; bin < SEASON_COUNT * HOURS; bin++) {
        int season = *has_seasons ? bin / HOURS : larger;
        shares[bin] = counts[season * HOURS + bin % HOURS].value / totals[season];
    }
    double total = totals[*has_seasons ? 1 - larger : larger];
    return total > 0 ? hypot(counts->noise, sqrt(total / HOURS / discovery->rows)) / total
                     : INFINITY;
}

const Zone *choose_zone(Discovery *discovery, const Probe *probe)
{
    const Zone *zones = probe->traits->zones, *best = zones;
    double shares[SEASON_COUNT * HOURS], busiest = 0;
    bool has_seasons;
    if (probe->traits->zone_count < 2)
        return best;
    double noise = measure_hours(discovery, probe, shares, &has_seasons);
    if (isinf(noise))
        return best;
    for (int hour = 0; hour < HOURS; hour++)
        busiest = fmax(busiest, shares[hour]);
    /* Times that nearly all fall in one hour are dates, at midnight. */
    double middle = busiest > 0.8 ? 0 : 12.5, margin = BETTER_MATCH + 4 * noise;

    ZoneFit usual = fit_zone(zones, shares, middle), least = usual;
    for (const Zone *zone = zones + 1; zone < zones + probe->traits->zone_count; zone++) {
        ZoneFit fit = fit_zone(zone, shares, middle);
        double gain = has_seasons ? usual.mismatch - fit.mismatch : 0;
        bool is_better =
            gain > margin || (gain > -margin / 4 && fit.lateness < usual.lateness - QUIETER_NIGHT);
        bool beats_best =
            best == zones || (has_seasons && fabs(fit.mismatch - least.mismatch) > margin / 4
                                  ? fit.mismatch < least.mismatch
                                  : fit.lateness < least.lateness);
        if (is_better && beats_best) {
            best = zone;
            least = fit;
        }
    }
    return best;
}

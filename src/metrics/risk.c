/*
 * Identifiability is from Yoon, Drumright and van der Schaar (2020). For its baseline the real rows
 * are dealt at random into a part that is kept and a part that stands in for the synthetic rows, in
 * the ratio of the two tables' sizes. The two parts' searches together cover the whole real table.
 */
#include "metrics/risk.h"

#include "base/common.h"
#include "metrics/neighbours.h"

/* Sums of the same terms in another order differ by less than this, and are ties. */
#define TIE_TOLERANCE 1e-12
/* The cost of a probe and a row beyond their dot product, in multiplications. */
#define PAIR_OVERHEAD 16
/* The share of the work after which exact distances are a reason to test fewer rows. */
#define PATIENCE 1e-3
#define RESIZE_INTERVAL 4096

struct Risk {
    RowSink sink;
    const Table *real;
    RiskSettings settings;
    Space *space;
    Probes *probes, *synthetic_probes;
    int64_t synthetic_rows;
    Search *synthetic, *kept, *stand_in; /* for the real probes */
    Search *closest_real;                /* for the synthetic probes */
    double stand_in_share;
    Random random;
};

static int affordable_probes(const Risk *risk)
{
    int64_t real_rows = risk->real->total_rows;
    double rows = real_rows + GREATER(real_rows, risk->synthetic_rows);
    double probes = risk->settings.work / (rows * (space_dimensions(risk->space) + PAIR_OVERHEAD));
    return (int)CLAMP(probes, risk->settings.fewest_tested, risk->settings.most_tested);
}

static Probes *probes_from(const Risk *risk, const Table *table)
{
    Probes *probes = choose_probes(risk->space, table, affordable_probes(risk));
    probes->patience = PATIENCE * risk->settings.work / (table->columns + PAIR_OVERHEAD);
    probes->fewest = risk->settings.fewest_tested;
    return probes;
}

/* The synthetic relation's size is not known in advance, so probes are dropped as it grows. */
static void take_synthetic_row(RowSink *sink, const double *cells)
{
    Risk *risk = (Risk *)sink;
    if (++risk->synthetic_rows % RESIZE_INTERVAL == 0)
        risk->probes->table.rows = LESSER(risk->probes->table.rows, affordable_probes(risk));
    search_add(risk->synthetic, cells);
}

static void take_real_row(RowSink *sink, const double *cells)
{
    Risk *risk = (Risk *)sink;
    search_add(random_unit(&risk->random) < risk->stand_in_share ? risk->stand_in : risk->kept,
               cells);
    if (risk->closest_real)
        search_add(risk->closest_real, cells);
}

bool is_too_large(const Table *real, const RiskSettings *settings)
{
    return (double)real->total_rows * real->columns > settings->most_cells;
}

Risk *risk_open(const Table *real, const RiskSettings *settings)
{
    Risk *risk = ALLOCATE(Risk, 1);
    *risk = (Risk){{.take_row = take_synthetic_row}, real, *settings, .random = {2}};
    if (!is_too_large(real, settings))
        risk->space = space_open(real, settings->distance);
    if (risk->space) {
        risk->probes = probes_from(risk, real);
        risk->synthetic = search_open(risk->probes);
    }
    return risk;
}

RowSink *risk_synthetic_sink(Risk *risk)
{
    return risk->space ? &risk->sink : NULL;
}

static void search_real_rows(Risk *risk, RowSource *source, const Table *synthetic)
{
    search_finish(risk->synthetic);
    risk->kept = search_open(risk->probes);
    risk->stand_in = search_open(risk->probes);
    if (risk->settings.closeness) {
        risk->synthetic_probes = probes_from(risk, synthetic);
        risk->closest_real = search_open(risk->synthetic_probes);
    }
    risk->stand_in_share =
        (double)synthetic->total_rows / (double)(synthetic->total_rows + risk->real->total_rows);
    risk->sink.take_row = take_real_row;
    replay_rows(risk->real, source, &risk->sink);
    search_finish(risk->kept);
    search_finish(risk->stand_in);
    if (risk->closest_real)
        search_finish(risk->closest_real);
}

static double nearest_or_match(const Search *search, int probe)
{
    return search_matches(search, probe) > 0 ? 0 : search_nearest(search, probe);
}

/* A real probe matches itself once. */
static double nearest_other_real(const Risk *risk, int probe)
{
    if (search_matches(risk->kept, probe) + search_matches(risk->stand_in, probe) > 1)
        return 0;
    return LESSER(search_nearest(risk->kept, probe), search_nearest(risk->stand_in, probe));
}

static bool strictly_closer(double distance, double other)
{
    return distance < other * (1 - TIE_TOLERANCE);
}

/*
 * Only a kept row is tested. Where a row without a twin fell has no bearing on its neighbours, so
 * every such probe is used, weighted by its chance of being kept.
 */
static double split_identifiability(const Risk *risk)
{
    double identified = 0, tested = 0;
    for (int probe = 0; probe < risk->probes->table.rows; probe++) {
        int64_t kept = search_matches(risk->kept, probe);
        int64_t copies = kept + search_matches(risk->stand_in, probe);
        double weight = copies > 1 ? (double)kept / (double)copies : 1 - risk->stand_in_share;
        bool closer = copies > 1 ? kept == 1
                                 : strictly_closer(search_nearest(risk->stand_in, probe),
                                                   search_nearest(risk->kept, probe));
        tested += weight;
        identified += weight * closer;
    }
    return tested > 0 ? identified / tested : 0;
}

typedef struct Closeness {
    double median, fifth_percentile, share_at_zero;
} Closeness;

/* Takes squared distances, and frees them. */
static Closeness summarise(Numbers distances)
{
    int zeros = 0;
    for (int i = 0; i < distances.count; i++) {
        distances.values[i] = sqrt(distances.values[i]);
        zeros += distances.values[i] == 0;
    }
    sort_numbers(distances.values, distances.count);
    Closeness closeness = {quantile(distances, 0.5), quantile(distances, 0.05),
                           (double)zeros / distances.count};
    deallocate(distances.values);
    return closeness;
}

typedef struct Findings {
    int tested;
    double identifiability, baseline;
    Closeness real, synthetic; /* to the nearest other real row */
} Findings;

static Findings gather_findings(const Risk *risk)
{
    Findings findings = {risk->probes->table.rows, .baseline = split_identifiability(risk)};
    Numbers distances = {ALLOCATE(double, findings.tested), findings.tested};
    for (int probe = 0; probe < distances.count; probe++) {
        distances.values[probe] = nearest_other_real(risk, probe);
        findings.identifiability +=
            strictly_closer(nearest_or_match(risk->synthetic, probe), distances.values[probe]);
    }
    findings.identifiability /= findings.tested;
    findings.real = summarise(distances);
    if (risk->closest_real) {
        distances.count = risk->synthetic_probes->table.rows;
        distances.values = ALLOCATE(double, distances.count);
        for (int probe = 0; probe < distances.count; probe++)
            distances.values[probe] = nearest_or_match(risk->closest_real, probe);
        findings.synthetic = summarise(distances);
    }
    return findings;
}

static void add_figure(Scores *scores, const char *metric, double value, const char *reason)
{
    add_score(scores, (Score){metric, .value = value, .reason = reason});
}

void score_risk(Scores *scores, Risk *risk, RowSource *real_source, const Table *synthetic)
{
    const char *reason = empty_table_reason(risk->real->rows, synthetic->rows);
    if (!reason && risk->real->total_rows < 2)
        reason = "the original has only one row";
    if (!reason && is_too_large(risk->real, &risk->settings))
        reason = "on a table this large, only dpsynth_evaluate searches for copies";
    if (!reason && !risk->space)
        reason = "every column is constant in the original, or has no weight";
    Findings found = {0};
    if (!reason) {
        search_real_rows(risk, real_source, synthetic);
        found = gather_findings(risk);
    }
    add_figure(scores, "identifiability", found.identifiability, reason);
    add_figure(scores, "identifiability_baseline", found.baseline, reason);
    add_figure(scores, "duplicate_rate", found.real.share_at_zero, reason);
    add_figure(scores, "risk_rows", found.tested, NULL);
    if (!risk->settings.closeness)
        return;
    add_figure(scores, "dcr", found.synthetic.median, reason);
    add_figure(scores, "dcr_baseline", found.real.median, reason);
    add_figure(scores, "dcr_p05", found.synthetic.fifth_percentile, reason);
    add_figure(scores, "dcr_p05_baseline", found.real.fifth_percentile, reason);
    add_figure(scores, "exact_match_rate", found.synthetic.share_at_zero, reason);
    add_figure(scores, "exact_match_rate_baseline", found.real.share_at_zero, reason);
}

#include "pg/transforms/treatments.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "base/common.h"
#include "model/sampler.h"
#include "pg/transforms/bins.h"
#include "pg/transforms/columns.h"

#define SHARE_DRAWS 4096
/* A smaller rare tail is listed in the catalog, but not announced. */
#define NOTABLE_SHARE 0.01

/* What became of a column once the model was trained. */
typedef struct ColumnOutcome {
    Treatment treatment;
    const char *reason;
    int categories;
    double rare_share;
} ColumnOutcome;

const char *treatment_name(Treatment treatment)
{
    static const char *const NAMES[TREATMENT_COUNT] = {
        [TREATMENT_NUMBER] = "number",
        [TREATMENT_CATEGORY] = "category",
        [TREATMENT_GAP] = "gap",
        [TREATMENT_ONE_HOT] = "one-hot",
        [TREATMENT_COMPUTED] = "computed",
        [TREATMENT_KEY] = "key",
        [TREATMENT_REFERENCE] = "reference",
        [TREATMENT_PLACEHOLDER] = "placeholder",
        [TREATMENT_NULL] = "null",
    };
    return NAMES[treatment];
}

void return_texts(FunctionCallInfo fcinfo, const char *const *texts)
{
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    tuplestore_puttuple(
        result->setResult,
        BuildTupleFromCStrings(TupleDescGetAttInMetadata(result->setDesc), (char **)texts));
}

static int count_bins(const Domain *domain, BinKind kind)
{
    int count = 0;
    FOR_EACH_BIN(bin, domain)
    count += bin->kind == kind;
    return count;
}

/* By feature, the share of draws that fall in the rare tail. */
static double *rare_shares(const Model *model)
{
    int count = model->schema.feature_count;
    double *shares = ALLOCATE(double, count);
    bool *wanted = ALLOCATE(bool, count);
    for (int feature = 0; feature < count; feature++)
        wanted[feature] = count_bins(&model->domains[feature], BIN_RARE) > 0;
    Sampler *sampler = sampler_open(model, 0, wanted, NULL, 0);
    Draw *draws = ALLOCATE(Draw, count);
    for (int row = 0; row < SHARE_DRAWS; row++) {
        check_cancel();
        sampler_draw(sampler, row, 0, draws);
        for (int feature = 0; feature < count; feature++)
            if (wanted[feature] && draws[feature].bin->kind == BIN_RARE)
                shares[feature] += 1.0 / SHARE_DRAWS;
    }
    return shares;
}

static ColumnOutcome outcome_of(const Model *model, const Column *column, const double *shares)
{
    ColumnOutcome outcome = {column->treatment, column->reason ? column->reason : "", NONE};
    if (!column_is_plain(column))
        return outcome;
    const Domain *domain = &model->domains[column->feature];
    if (count_bins(domain, BIN_NUMBERS) + count_bins(domain, BIN_LABEL) +
            count_bins(domain, BIN_RARE) ==
        0)
        return (ColumnOutcome){TREATMENT_NULL, "too few rows have a value in it", NONE};
    if (column->treatment == TREATMENT_NUMBER)
        return outcome;
    outcome.categories = count_bins(domain, BIN_LABEL);
    outcome.rare_share = shares[column->feature];
    if (outcome.categories == 0 && count_bins(domain, BIN_RARE) > 0) {
        outcome.treatment = TREATMENT_PLACEHOLDER;
        outcome.reason = "no value is shared by enough rows to be released";
    } else if (outcome.rare_share >= NOTABLE_SHARE) {
        outcome.reason = psprintf("about %.0f%% of its values are too rare to be released",
                                  100 * outcome.rare_share);
    }
    return outcome;
}

void explain_treatments(const Model *model)
{
    const double *shares = rare_shares(model);
    StringInfo detail = makeStringInfo();
    for (int i = 0; i < model->schema.column_count; i++) {
        const Column *column = &model->schema.columns[i];
        ColumnOutcome outcome = outcome_of(model, column, shares);
        const char *values = outcome.treatment == TREATMENT_KEY    ? "new unique values"
                             : outcome.treatment == TREATMENT_NULL ? "NULL"
                                                                   : "placeholders";
        if (outcome.rare_share >= NOTABLE_SHARE ||
            (outcome.treatment > TREATMENT_COMPUTED && outcome.treatment != TREATMENT_REFERENCE))
            appendStringInfo(detail, "%s%s gets %s: %s.", detail->len ? "\n" : "",
                             quote_identifier(column->name), values, outcome.reason);
    }
    if (detail->len > 0)
        ereport(NOTICE, errmsg("some columns get made-up values"), errdetail("%s", detail->data),
                errhint("dpsynth.columns shows how each column is treated."));
}

PG_FUNCTION_INFO_V1(dpsynth_model_columns);

Datum dpsynth_model_columns(PG_FUNCTION_ARGS)
{
    bytea *weights = PG_GETARG_BYTEA_PP(0);
    Model *model = model_read((const uint8_t *)VARDATA_ANY(weights), VARSIZE_ANY_EXHDR(weights));
    convert_model_encoding(model);
    const double *shares = rare_shares(model);
    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < model->schema.column_count; i++) {
        const Column *column = &model->schema.columns[i];
        ColumnOutcome outcome = outcome_of(model, column, shares);
        bool is_category = outcome.categories != NONE;
        return_texts(fcinfo, (const char *[]){
                                 psprintf("%d", i + 1),
                                 column->name,
                                 column->type_name,
                                 treatment_name(outcome.treatment),
                                 outcome.reason,
                                 is_category ? psprintf("%d", outcome.categories) : NULL,
                                 is_category ? psprintf("%.4f", outcome.rare_share) : NULL,
                                 column->assumed_public ? "true" : "false",
                             });
    }
    PG_RETURN_VOID();
}

/* Matching columns, and reading the options. */
#include "pg/evaluate/plan.h"
#include "pg/util/names.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "base/common.h"
#include "base/suggest.h"
#include "options/json.h"

#define MAX_WEIGHT 1e12
#define MAX_HELD_CELLS 50000000

typedef enum OptionKey {
    OPTION_COLUMNS,
    OPTION_CATEGORICAL,
    OPTION_METRICS,
    OPTION_SAMPLE_ROWS,
    OPTION_WEIGHTS,
    OPTION_SCALE,
    OPTION_RISK_ROWS,
    OPTION_KEYS,
    OPTION_SENSITIVE,
    OPTION_TARGET,
    OPTION_HOLDOUT,
    OPTION_FOLDS,
    OPTION_SMOTE,
    OPTION_RFE,
    OPTION_UTILITY_ROWS,
    OPTION_COUNT,
} OptionKey;

static const char *const OPTION_NAMES[OPTION_COUNT] = {
    "columns",   "categorical", "metrics", "sample_rows", "weights", "scale", "risk_rows",   "keys",
    "sensitive", "target",      "holdout", "folds",       "smote",   "rfe",   "utility_rows"};

/* Each is NULL if it was not given. */
typedef const Json *GivenOptions[OPTION_COUNT];

static void collect_options(GivenOptions given, const char *text)
{
    Json document = parse_json(text);
    if (document.kind != JSON_OBJECT)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("options must be a JSON object"),
                errhint("For example: '{\"target\": \"churned\"}'."));
    for (int i = 0; i < document.child_count; i++) {
        const Json *option = &document.children[i];
        given[option_index(option, OPTION_NAMES, OPTION_COUNT)] =
            option->kind == JSON_NULL ? NULL : option;
    }
}

static List *option_names(const Json *option)
{
    List *names = NIL;
    require_option(option->kind == JSON_ARRAY && option->child_count > 0, option,
                   "a list of names");
    for (int i = 0; i < option->child_count; i++) {
        require_option(option->children[i].kind == JSON_STRING, option, "a list of names");
        names = lappend(names, option->children[i].text);
    }
    return names;
}

static int require_among(const List *names, const char *name, const Json *option)
{
    int position = position_in(names, name);
    if (position >= 0)
        return position;
    const char **candidates = palloc(list_length(names) * sizeof(char *));
    for (int i = 0; i < list_length(names); i++)
        candidates[i] = list_nth(names, i);
    char *hint = suggest_name(name, candidates, list_length(names));
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("option \"%s\" names \"%s\", which is not a compared column", option->key, name),
            hint ? errhint("%s", hint) : 0);
}

/* Those of `names` that the option lists, in their own order. */
static List *chosen_by(const Json *option, const List *names)
{
    List *listed = option_names(option), *chosen = NIL;
    ListCell *cell;
    foreach(cell, listed)
        require_among(names, lfirst(cell), option);
    foreach(cell, names)
        if (position_in(listed, lfirst(cell)) >= 0)
            chosen = lappend(chosen, lfirst(cell));
    return chosen;
}

const char *synthetic_name(const ComparisonRequest *request, const char *name)
{
    if (request->synthetic_names == NIL)
        return name;
    int position = position_in(request->synthetic_origins, name);
    return position < 0 ? "" : list_nth(request->synthetic_names, position);
}

/* Returns the names of the columns that both relations have. */
static List *match_columns(ComparisonPlan *plan, const GivenOptions given)
{
    List *names = plan->request.columns, *matched = NIL;
    if (given[OPTION_COLUMNS])
        names = chosen_by(given[OPTION_COLUMNS], names);
    Variable *variables = ALLOCATE(Variable, list_length(names));
    plan->readings = ALLOCATE(ColumnReading, list_length(names));
    List *in_keys = NIL;
    ListCell *cell;
    foreach(cell, unique_keys(plan->request.relations[REAL]))
        in_keys = list_concat(in_keys, lfirst(cell));
    foreach(cell, names) {
        char *name = lfirst(cell);
        const char *alias = synthetic_name(&plan->request, name);
        Oid real = named_column_type(plan->request.relations[REAL], name);
        Oid synthetic = named_column_type(plan->request.relations[SYNTHETIC], alias);
        if (!OidIsValid(real) || !OidIsValid(synthetic)) {
            plan->unmatched = lappend(plan->unmatched, name);
            continue;
        }
        ColumnReading reading = common_reading(reading_of_type(real), reading_of_type(synthetic));
        if (plan->request.wants_labels && reading.quantity == QUANTITY_NONE)
            reading.labels = labels_new();
        plan->readings[list_length(matched)] = reading;
        variables[list_length(matched)] = (Variable){
            name,
            reading.quantity != QUANTITY_NONE && position_in(plan->request.categorical, name) < 0,
            reading.quantity, .is_in_key = position_in(in_keys, name) >= 0};
        matched = plan->names = lappend(matched, name);
    }
    if (given[OPTION_CATEGORICAL])
        foreach(cell, option_names(given[OPTION_CATEGORICAL]))
            variables[require_among(matched, lfirst(cell), given[OPTION_CATEGORICAL])].is_number =
                false;
    plan->settings = default_comparison(variables, list_length(matched), !plan->request.options);
    plan->settings.synthetic_rows = plan->request.synthetic_rows;
    return matched;
}

static double *read_weights(const Json *option, const List *columns)
{
    bool equal = option->kind == JSON_STRING && strcmp(option->text, "equal") == 0;
    require_option(equal || option->kind == JSON_OBJECT, option,
                   "\"equal\", or an object of columns and numbers");
    double *weights = ALLOCATE(double, list_length(columns));
    for (int column = 0; column < list_length(columns); column++)
        weights[column] = equal ? 1 : NAN;
    for (int i = 0; i < option->child_count; i++) {
        const Json *weight = &option->children[i];
        weights[require_among(columns, weight->key, option)] = option_number(weight, 0, MAX_WEIGHT);
    }
    return weights;
}

static void read_risk_options(ComparisonSettings *settings, const GivenOptions given,
                              const List *columns)
{
    RiskSettings *risk = &settings->risk;
    int most_rows = MAX_HELD_CELLS / Max(settings->columns, 1);
    if (given[OPTION_SAMPLE_ROWS])
        settings->sample_rows = option_integer(given[OPTION_SAMPLE_ROWS], 2, most_rows);
    if (given[OPTION_WEIGHTS])
        risk->distance.weights = read_weights(given[OPTION_WEIGHTS], columns);
    if (given[OPTION_SCALE])
        risk->distance.unscaled = !option_flag(given[OPTION_SCALE]);
    if (given[OPTION_RISK_ROWS]) {
        risk->fewest_tested = risk->most_tested =
            option_integer(given[OPTION_RISK_ROWS], 1, most_rows);
        if (!given[OPTION_SAMPLE_ROWS])
            settings->sample_rows = Max(settings->sample_rows, risk->most_tested);
    }
}

static int option_column(const Json *option, const List *columns)
{
    return require_among(columns, option_text(option), option);
}

static void read_attribution_options(ComparisonSettings *settings, const GivenOptions given,
                                     const List *columns)
{
    const Json *option = given[OPTION_KEYS];
    settings->wants_attribution = option != NULL;
    if (given[OPTION_SENSITIVE])
        require_option(option != NULL, given[OPTION_SENSITIVE], "given together with \"keys\"");
    if (!option)
        return;
    int sensitive = given[OPTION_SENSITIVE] ? option_column(given[OPTION_SENSITIVE], columns)
                                            : settings->utility.target;
    require_option(sensitive >= 0, option, "given together with \"sensitive\" or \"target\"");
    List *names = chosen_by(option, columns);
    int *keys = ALLOCATE(int, list_length(names));
    for (int i = 0; i < list_length(names); i++) {
        keys[i] = position_in(columns, list_nth(names, i));
        require_option(keys[i] != sensitive, option, "columns other than the one to be guessed");
    }
    settings->attribution = (AttributionSettings){keys, list_length(names), sensitive};
}

static Oid find_holdout(const ComparisonPlan *plan, const Json *option, const List *columns)
{
    Oid holdout =
        RangeVarGetRelid(parse_relation_name(option_text(option)), AccessShareLock, false);
    relation_columns(holdout);
    for (int column = 0; column < list_length(columns); column++) {
        const char *name = list_nth(columns, column);
        Oid type = named_column_type(holdout, name);
        ColumnReading reading = plan->readings[column];
        if (!OidIsValid(type) ||
            common_reading(reading, reading_of_type(type)).quantity != reading.quantity)
            ereport(
                ERROR,
                errcode(OidIsValid(type) ? ERRCODE_DATATYPE_MISMATCH : ERRCODE_UNDEFINED_COLUMN),
                errmsg("holdout \"%s\" has no column \"%s\" like the original's",
                       get_rel_name(holdout), name),
                errhint("Add it, or leave it out with the \"columns\" option."));
    }
    return holdout;
}

static void read_utility_options(ComparisonPlan *plan, const GivenOptions given,
                                 const List *columns)
{
    UtilitySettings *utility = &plan->settings.utility;
    const char *fallback = plan->request.default_target;
    utility->target = given[OPTION_TARGET] ? option_column(given[OPTION_TARGET], columns)
                      : fallback           ? position_in(columns, fallback)
                                           : -1;
    plan->settings.wants_utility = utility->target >= 0;
    for (OptionKey key = OPTION_HOLDOUT; key <= OPTION_UTILITY_ROWS; key++)
        if (given[key])
            require_option(utility->target >= 0, given[key], "given together with \"target\"");
    if (given[OPTION_HOLDOUT])
        plan->holdout = find_holdout(plan, given[OPTION_HOLDOUT], columns);
    if (given[OPTION_FOLDS])
        utility->folds = option_integer(given[OPTION_FOLDS], 2, 20);
    if (given[OPTION_SMOTE])
        utility->smote = option_flag(given[OPTION_SMOTE]);
    if (given[OPTION_RFE])
        utility->kept_columns = option_integer(given[OPTION_RFE], 1, MaxHeapAttributeNumber);
    if (given[OPTION_UTILITY_ROWS])
        utility->rows = option_integer(given[OPTION_UTILITY_ROWS], 10, 1000000);
}

static void choose_metrics(ComparisonSettings *settings, const Json *option, bool is_strict)
{
    enum {
        COLUMNS,
        PAIRS,
        QUESTIONS,
        IDENTIFIABILITY,
        CLOSENESS,
        ATTRIBUTION,
        UTILITY,
        GROUPS
    };
    static const char *const NAMES[GROUPS] = {
        "columns", "pairs", "questions", "identifiability", "closeness", "attribution", "utility"};
    bool wanted[GROUPS] = {0};
    ListCell *cell;
    foreach(cell, option_names(option)) {
        int group = 0;
        while (group < GROUPS && strcmp(NAMES[group], lfirst(cell)) != 0)
            group++;
        if (group == GROUPS) {
            const char *hint = suggest_name(lfirst(cell), NAMES, GROUPS);
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("unknown group of metrics \"%s\"", (char *)lfirst(cell)),
                    hint ? errhint("%s", hint) : 0);
        }
        wanted[group] = true;
    }
    require_option(!is_strict || !wanted[ATTRIBUTION] || settings->wants_attribution, option,
                   "given \"keys\" for attribution");
    require_option(!is_strict || !wanted[UTILITY] || settings->wants_utility, option,
                   "given a \"target\" for utility");
    settings->wants_columns = wanted[COLUMNS];
    settings->wants_pairs = wanted[PAIRS];
    settings->wants_questions = wanted[QUESTIONS];
    settings->wants_risk = wanted[IDENTIFIABILITY] || wanted[CLOSENESS];
    settings->risk.closeness = wanted[CLOSENESS];
    settings->wants_attribution &= wanted[ATTRIBUTION];
    settings->wants_utility &= wanted[UTILITY];
}

ComparisonPlan plan_comparison(ComparisonRequest request)
{
    GivenOptions given = {0};
    if (request.options)
        collect_options(given, request.options);
    for (OptionKey key = 0; key < OPTION_COUNT && request.ignores_column_options; key++)
        if (key != OPTION_METRICS && key != OPTION_SAMPLE_ROWS && key != OPTION_RISK_ROWS)
            given[key] = NULL;
    ComparisonPlan plan = {request};
    List *columns = match_columns(&plan, given);
    read_risk_options(&plan.settings, given, columns);
    read_utility_options(&plan, given, columns);
    read_attribution_options(&plan.settings, given, columns);
    if (given[OPTION_METRICS])
        choose_metrics(&plan.settings, given[OPTION_METRICS], !request.ignores_column_options);
    if (!plan.settings.wants_utility)
        plan.holdout = InvalidOid;
    return plan;
}

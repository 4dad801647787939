#include "pg/transforms/summary.h"

#include "nodes/pg_list.h"
#include "utils/builtins.h"

#include "model/sampler.h"
#include "pg/transforms/bins.h"
#include "pg/util/notice.h"

#define SHARE_DRAWS 4096
#define NOTABLE_UNFITTED_SHARE 0.01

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

ColumnSummary *summarise_columns(const Model *model)
{
    const double *shares = rare_shares(model);
    ColumnSummary *summaries = ALLOCATE(ColumnSummary, model->schema.column_count);
    for (int i = 0; i < model->schema.column_count; i++)
        summaries[i] = summarise_column(model, &model->schema.columns[i], shares);
    return summaries;
}

bool has_only_placeholders(const Model *model, const Column *column)
{
    double *no_shares = ALLOCATE(double, model->schema.feature_count);
    bool has_only = summarise_column(model, column, no_shares).has_only_placeholders;
    deallocate(no_shares);
    return has_only;
}

static List *list_unfitted(const Model *model)
{
    List *lines = NIL;
    for (int i = 0; i < schema_width(&model->schema); i++) {
        const Column *column = &model->schema.columns[i];
        double share =
            column->feature_count > 0 ? model->domains[column->features[0]].unfitted_share : 0;
        if (share >= NOTABLE_UNFITTED_SHARE && column->bounds.kind != FEATURE_NUMBER &&
            column_is_modelled(column))
            lines = lappend(
                lines, psprintf("%s: about %.0f%% of the rows are shared out among its categories.",
                                quote_identifier(column->name), 100 * share));
    }
    return lines;
}

void explain_treatments(const Model *model)
{
    const Schema *schema = &model->schema;
    const ColumnSummary *summaries = summarise_columns(model);
    List *made_up = NIL, *omitted = NIL;
    for (int i = 0; i < schema->column_count; i++)
        if (summaries[i].made_up)
            made_up = lappend(made_up,
                              psprintf("%s gets %s: %s.", quote_identifier(schema->columns[i].name),
                                       summaries[i].made_up, summaries[i].reason));
    for (int i = 0; i < schema->omitted_count; i++)
        omitted = lappend(omitted, psprintf("The %s.", schema->omitted[i]));

    const char *of_table = model->name ? psprintf(" of \"%s\"", model->name) : "";
    notify_lines(psprintf("some columns%s get made-up values", of_table), made_up,
                 "dpsynth.columns shows how each column is treated.");
    notify_lines(psprintf("some rows%s fit no category", of_table), list_unfitted(model),
                 "Check the spelling and case of the values in the option \"categories\".");
    notify_lines(
        psprintf("some rules%s are left out, since their code may not run while rows are made",
                 of_table),
        omitted, OMISSION_HINT);
}

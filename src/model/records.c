#include "model/records.h"

#include "base/common.h"

const Record *record_in_table(const Record *record, int table)
{
    while (record && record->table != table)
        record = record->parent;
    return record;
}

double context_scalar(const Links *links, const Context *context, const Record *record)
{
    const Record *relative = record_in_table(record, context->table);
    Siblings siblings = record->siblings;
    switch (context->kind) {
    case CONTEXT_ANCESTOR:
        return relative ? relative->scalars[context->column] : NAN;
    case CONTEXT_SIBLINGS:
        return relative && relative->parent ? relative->siblings.count : NAN;
    case CONTEXT_AVERAGE:
        return record->parent ? record->parent->scalars[context->column] / siblings.count : NAN;
    case CONTEXT_PACE:
        return siblings.count < 2
                   ? NAN
                   : (floor(siblings.last) - floor(siblings.first)) / (siblings.count - 1);
    case CONTEXT_PART:
        return record->scalars[context->column];
    default:
        break;
    }
    double time = floor(record->scalars[links->timeline.column]);
    return context->kind == CONTEXT_TIME || isnan(time) ? time : weekday_of(time);
}

double context_value(const Links *links, const Context *context, const Record *record)
{
    double scalar = context_scalar(links, context, record);
    return context->scale != 0 ? scalar * context->scale : coding_code(&context->coding, scalar);
}

double encode_ratio(const Split *split, const Record *record)
{
    if (!record->parent || record->siblings.count < 2)
        return NAN;
    double ratio = record->scalars[split->part] * record->siblings.count /
                   record->parent->scalars[split->total];
    if (!isfinite(ratio) || ratio <= 0)
        return isfinite(ratio) ? 0 : NAN;
    int doublings;
    double leading = frexp(ratio, &doublings);
    double code = RATIO_CODES_PER_DOUBLING * (doublings + RATIO_DOUBLINGS + 2 * leading - 2);
    return CLAMP(floor(code), 1, MAX_RATIO_CODE);
}

double decode_ratio(double code, Random *random)
{
    if (!(code >= 1))
        return 0;
    int whole = (int)fmin(code, MAX_RATIO_CODE);
    return ldexp(1 + (whole % RATIO_CODES_PER_DOUBLING + random_unit(random)) /
                         RATIO_CODES_PER_DOUBLING,
                 whole / RATIO_CODES_PER_DOUBLING - RATIO_DOUBLINGS);
}

static void mark_all(bool *marks, const int *columns, int count)
{
    for (int i = 0; i < count; i++)
        marks[columns[i]] = true;
}

static void mark_for_timeline(const Links *links, int reader, int table, bool *marks)
{
    const Timeline *timeline = &links->timeline;
    if (timeline->column == NONE)
        return;
    if (table == reader)
        marks[timeline->column] = true;
    if (table == owner_table(links) && timeline->lower != NONE)
        marks[timeline->lower] = true;
    if (table == owner_table(links) && timeline->upper != NONE)
        marks[timeline->upper] = true;
}

void mark_scalars(const Links *links, int reader, int table, bool *marks)
{
    mark_for_timeline(links, reader, table, marks);
    if (links->split.feature != NONE && table == reader)
        marks[links->split.part] = true;
    if (links->split.feature != NONE && table == owner_table(links))
        marks[links->split.total] = true;
    for (const Link *link = links->links; link < links->links + links->link_count; link++) {
        if (table == reader && link->kind != LINK_OWNER)
            mark_all(marks, link->columns, link->width);
        if (table == link->parent && link->kind != LINK_OWNER)
            mark_all(marks, link->parent_columns, link->width);
        if (table == link->parent && link->opens != NONE)
            marks[link->opens] = true;
        if (table == link->parent && link->closes != NONE)
            marks[link->closes] = true;
        if (table == link->ancestor)
            marks[link->ancestor_column] = true;
        for (int i = 0; table == link->parent && i < link->trait_count; i++)
            marks[link->traits[i].column] = true;
    }
    for (int i = 0; i < links->context_count; i++) {
        const Context *context = &links->contexts[i];
        if ((context->kind == CONTEXT_ANCESTOR && table == context->table) ||
            (context->kind == CONTEXT_AVERAGE && table == owner_table(links)) ||
            (context->kind == CONTEXT_PART && table == reader))
            marks[context->column] = true;
    }
    for (const CrossRule *rule = links->rules; rule < links->rules + links->rule_count; rule++) {
        if (rule->feature != NONE && table == reader)
            marks[rule->column] = true;
        if (rule->feature != NONE && table == reader && rule->factor != NONE)
            marks[rule->factor] = true;
        if (rule->feature != NONE && rule->kind == CROSS_ANCESTOR && table == rule->source)
            marks[rule->source_column] = true;
    }
}

bool hash_scalars(const double *scalars, const int *columns, int count, uint64_t *hash)
{
    bool is_whole = true;
    *hash = 0;
    for (int i = 0; i < count; i++) {
        double scalar = scalars[columns[i]] + 0.0; /* the sum turns -0 into 0 */
        uint64_t bits = 1;
        if (isnan(scalar))
            is_whole = false;
        else
            memcpy(&bits, &scalar, sizeof bits);
        *hash = scramble(*hash + GOLDEN_RATIO_BITS) ^ bits;
    }
    return is_whole;
}

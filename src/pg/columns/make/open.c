/* Rows from a model's draws. */
#include "pg/columns/columns.h"

#include "miscadmin.h"
#include "parser/parse_type.h"

#include "base/common.h"
#include "model/sampler.h"
#include "pg/columns/values/types.h"

struct RowMaker {
    Sampler *sampler;
    Draw *draws;
    int count;
    int *attributes;
    const Column **columns;
    ColumnType *types;
};

RowMaker *row_maker_open(const Model *model, Oid relation, TupleDesc description,
                         const Bitmapset *needed, uint64 seed, Jsonb *given)
{
    const Schema *schema = &model->schema;
    RowMaker *maker = ALLOCATE(RowMaker, 1);
    maker->attributes = ALLOCATE(int, description->natts);
    maker->columns = ALLOCATE(const Column *, description->natts);
    maker->types = ALLOCATE(ColumnType, description->natts);
    maker->draws = ALLOCATE(Draw, schema->feature_count);
    bool *wanted = ALLOCATE(bool, schema->feature_count);
    for (int i = -1; (i = bms_next_member(needed, i)) >= 0;) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (attribute->attisdropped)
            continue;
        const Column *column = schema->columns;
        while (strcmp(column->name, NameStr(attribute->attname)) != 0)
            if (++column == schema->columns + schema->column_count)
                elog(ERROR, "the model has no column \"%s\"", NameStr(attribute->attname));
        wanted[column->feature] = true;
        maker->attributes[maker->count] = i;
        maker->columns[maker->count] = column;
        maker->types[maker->count++] = column_type(attribute->atttypid, attribute->atttypmod,
                                                   attribute->attcollation, GetUserId());
    }
    maker->sampler = sampler_open(model, seed, wanted, NULL, 0);
    return maker;
}

void row_maker_make(RowMaker *maker, int64 row, Datum *values, bool *nulls)
{
    sampler_draw(maker->sampler, row, 0, maker->draws);
    for (int i = 0; i < maker->count; i++) {
        const Draw *draw = &maker->draws[maker->columns[i]->feature];
        int attribute = maker->attributes[i];
        nulls[attribute] = draw->leaf->kind == LEAF_NULL || draw->leaf->kind == LEAF_RARE;
        if (draw->leaf->kind == LEAF_NUMBERS)
            values[attribute] = number_to_datum(&maker->types[i].number, draw->number);
        else if (draw->leaf->kind == LEAF_LABEL)
            values[attribute] = parse_value(&maker->types[i], draw->leaf->label);
    }
}

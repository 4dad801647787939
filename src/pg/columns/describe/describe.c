/* Decides each column's treatment from the catalog and the options. */
#include "pg/columns/columns.h"

#include "access/relation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "base/common.h"
#include "pg/columns/values/types.h"

Schema *describe_source(Oid source, const Options *options)
{
    Relation relation = relation_open(source, AccessShareLock);
    TupleDesc description = RelationGetDescr(relation);
    Schema *schema = ALLOCATE(Schema, 1);
    *schema = (Schema){pstrdup(GetDatabaseEncodingName()), "UTC", .target_feature = NONE};
    schema->columns = ALLOCATE(Column, description->natts);
    schema->features = ALLOCATE(Feature, description->natts);
    for (int i = 0; i < description->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(description, i);
        if (attribute->attisdropped)
            continue;
        ColumnType type = column_type(attribute->atttypid, attribute->atttypmod,
                                      attribute->attcollation, GetUserId());
        Column column = {pstrdup(NameStr(attribute->attname)),
                         format_type_extended(type.oid, type.typmod,
                                              FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY),
                         .feature = schema->feature_count, .anchor = NONE, .lone_feature = NONE,
                         .parent = NONE, .parent_field = NONE};
        column.treatment = is_number(&type.number) ? TREATMENT_NUMBER : TREATMENT_CATEGORY;
        column.bounds = is_number(&type.number) ? number_feature(&type.number)
                                                : (Feature){FEATURE_PRIVATE_LABELS};
        column.bounds.nullable = !attribute->attnotnull;
        if (options->target && strcmp(options->target, column.name) == 0)
            schema->target_feature = column.feature;
        schema->features[schema->feature_count++] = column.bounds;
        schema->columns[schema->column_count++] = column;
    }
    relation_close(relation, NoLock);
    return schema;
}

void read_public_values(Schema *schema, Oid source)
{
}

void explain_treatments(const Model *model)
{
}

void convert_model_encoding(Model *model)
{
}

void check_imported_model(const Model *model)
{
}

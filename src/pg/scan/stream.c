#include "pg/scan/stream.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/suggest.h"
#include "pg/store/access.h"

static AttrNumber find_relation_column(Oid relation, const char *name)
{
    AttrNumber column = strlen(name) < NAMEDATALEN ? get_attnum(relation, name) : InvalidAttrNumber;
    if (column > 0)
        return column;

    TupleDesc description = RelationGetDescr(relation_open(relation, AccessShareLock));
    const char **names = palloc(description->natts * sizeof *names);
    int count = 0;
    for (int i = 0; i < description->natts; i++)
        if (!TupleDescAttr(description, i)->attisdropped)
            names[count++] = NameStr(TupleDescAttr(description, i)->attname);
    const char *hint = suggest_name(name, names, count);
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("model \"%s\" has no column \"%s\"", get_rel_name(relation), name),
            hint ? errhint("%s", hint) : 0);
}

/* Gives the model's name for a column of the relation, and adds the column to `used`. */
static char *translate_name(Oid relation, const Model *model, const char *name, Bitmapset **used)
{
    AttrNumber column = find_relation_column(relation, name);
    *used = bms_add_member(*used, column);
    char *stored_name = name_in_model(relation, column);
    if (!find_schema_column(&model->schema, stored_name))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("model \"%s\" was not trained on a column \"%s\"", get_rel_name(relation),
                       stored_name),
                errhint("Drop the column from the relation, or train again with \"replace\"."));
    return stored_name;
}

static Jsonb *translate_given(Oid relation, const Model *model, Jsonb *given, Bitmapset **used)
{
    /* The row maker knows best how to complain about anything else. */
    if (!given || !JB_ROOT_IS_OBJECT(given))
        return given;
    JsonbIterator *iterator = JsonbIteratorInit(&given->root);
    JsonbParseState *builder = NULL;
    JsonbValue item, *built = NULL;
    for (JsonbIteratorToken token;
         (token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE;) {
        if (token == WJB_KEY) {
            char *name = pnstrdup(item.val.string.val, item.val.string.len);
            item.val.string.val = translate_name(relation, model, name, used);
            item.val.string.len = (int)strlen(item.val.string.val);
        }
        built =
            pushJsonbValue(&builder, token, token == WJB_KEY || token == WJB_VALUE ? &item : NULL);
    }
    return JsonbValueToJsonb(built);
}

RowMaker *open_relation_maker(Oid relation, const Model *model, TupleDesc description,
                              const Bitmapset *needed, uint64 seed, Jsonb *given, bool check_select)
{
    Bitmapset *used = NULL;
    description = CreateTupleDescCopy(description);
    for (int i = -1; (i = bms_next_member(needed, i)) >= 0;) {
        Name name = &TupleDescAttr(description, i)->attname;
        namestrcpy(name, translate_name(relation, model, NameStr(*name), &used));
    }
    given = translate_given(relation, model, given, &used);
    if (check_select)
        require_select_privilege(relation, used);
    require_access_to_real_values(relation, model);
    return row_maker_open(model, relation, description, needed, seed, given);
}

void prepare_slot(TupleTableSlot *slot)
{
    memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
}

TupleTableSlot *next_row(RowStream *stream, TupleTableSlot *slot)
{
    ExecClearTuple(slot);
    if (stream->next >= stream->end ||
        !row_maker_make(stream->maker, stream->next++, slot->tts_values, slot->tts_isnull))
        return slot;
    return ExecStoreVirtualTuple(slot);
}

List *attributes_in_use(const RelOptInfo *scanned)
{
    Bitmapset *used = NULL;
    pull_varattnos((Node *)scanned->reltarget->exprs, scanned->relid, &used);
    ListCell *cell;
    foreach(cell, scanned->baserestrictinfo)
        pull_varattnos((Node *)lfirst_node(RestrictInfo, cell)->clause, scanned->relid, &used);

    List *numbers = NIL;
    for (int member = -1; (member = bms_next_member(used, member)) >= 0;)
        if (member + FirstLowInvalidHeapAttributeNumber >= 0)
            numbers = lappend_int(numbers, member + FirstLowInvalidHeapAttributeNumber);
    return numbers;
}

Bitmapset *needed_attributes(const List *numbers, TupleDesc description)
{
    Bitmapset *needed = NULL;
    bool whole_row = list_member_int(numbers, 0);
    for (int i = 0; i < description->natts; i++)
        if (!TupleDescAttr(description, i)->attisdropped &&
            (whole_row || list_member_int(numbers, i + 1)))
            needed = bms_add_member(needed, i);
    return needed;
}

/*
 * Capped below the cost of passing a row between processes, so that a scan with no filter or
 * aggregate is never parallel, and its rows always come in order.
 */
Cost row_making_cost(const RelOptInfo *scanned)
{
    List *numbers = attributes_in_use(scanned);
    int columns = list_member_int(numbers, 0) ? scanned->max_attr : list_length(numbers);
    return Min(cpu_tuple_cost + columns * cpu_operator_cost, DEFAULT_PARALLEL_TUPLE_COST / 2);
}

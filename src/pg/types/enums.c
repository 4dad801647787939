#include "pg/types/enums.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/common.h"

typedef struct EnumRename {
    Oid type;
    const char *from, *to;
} EnumRename;

Oid enum_inside(Oid type)
{
    type = getBaseType(type);
    if (type_is_array(type))
        return enum_inside(get_element_type(type));
    return type_is_enum(type) ? type : InvalidOid;
}

static int compare_members(const ListCell *a, const ListCell *b)
{
    return COMPARE(((Form_pg_enum)lfirst(a))->enumsortorder,
                   ((Form_pg_enum)lfirst(b))->enumsortorder);
}

List *enum_labels(Oid type)
{
    CatCList *found = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    List *members = NIL, *labels = NIL;
    for (int i = 0; i < found->n_members; i++)
        members = lappend(members, GETSTRUCT(&found->members[i]->tuple));
    list_sort(members, compare_members);
    ListCell *member;
    foreach(member, members)
        labels = lappend(labels, pstrdup(NameStr(((Form_pg_enum)lfirst(member))->enumlabel)));
    ReleaseSysCacheList(found);
    return labels;
}

static int position_of(const List *labels, int start, const char *label)
{
    int position = start;
    while (position < list_length(labels) && strcmp(list_nth(labels, position), label) != 0)
        position++;
    return position;
}

/*
 * Labels are never removed or moved. So between two that have kept their names, the old and the new
 * ones are the same, unless some were added there.
 */
List *find_enum_renames(Oid type, char *const *labels, int count)
{
    List *current = enum_labels(type), *renames = NIL;
    for (int first = 0, start = 0, i = 0; i <= count; i++) {
        int end = i < count ? position_of(current, start, labels[i]) : list_length(current);
        if (i < count && end == list_length(current))
            continue;
        for (int j = first; i - first == end - start && j < i; j++) {
            EnumRename rename = {type, labels[j], list_nth(current, start + j - first)};
            renames = lappend(renames, duplicate(&rename, 1, sizeof rename));
        }
        first = i + 1;
        start = end + 1;
    }
    return renames;
}

List *find_lone_rename(Oid type, char *const *labels, int count)
{
    List *unknown = enum_labels(type), *missing = NIL;
    for (int i = 0; i < count; i++) {
        int position = position_of(unknown, 0, labels[i]);
        if (position < list_length(unknown))
            unknown = list_delete_nth_cell(unknown, position);
        else
            missing = lappend(missing, labels[i]);
    }
    if (list_length(missing) != 1 || list_length(unknown) != 1)
        return NIL;
    EnumRename rename = {type, linitial(missing), linitial(unknown)};
    return list_make1(duplicate(&rename, 1, sizeof rename));
}

const char *current_enum_label(const List *renames, Oid type, const char *label)
{
    const ListCell *cell;
    foreach(cell, renames) {
        const EnumRename *rename = lfirst(cell);
        if (rename->type == type && strcmp(rename->from, label) == 0)
            return rename->to;
    }
    return label;
}

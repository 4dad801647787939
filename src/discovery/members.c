#include "discovery/members.h"

#include <stdlib.h>

#include "base/common.h"
#include "discovery/text_shapes.h"

#define LEAF_KINDS (LEAF_NULL - LEAF_TEXT + 1)
/* If the released lists cover this share of documents, a member that is in all is in every one. */
#define COVERING_SHARE 0.85

/* One released label's word on one path. */
typedef struct Mention {
    char *path;
    LeafKind kind;
    char *shape;
    double rows;
    bool is_listed;
} Mention;

typedef struct Mentions {
    Mention *items;
    int count;
} Mentions;

typedef struct RankedMember {
    Member member;
    double rows;
} RankedMember;

static void add_mention(Mentions *mentions, char *label, double rows, bool is_listed)
{
    char *mark = strchr(label, *KIND_MARK);
    *mark = 0;
    if ((mentions->count & (mentions->count - 1)) == 0)
        REALLOCATE(mentions->items, GREATER(2 * mentions->count, 1));
    mentions->items[mentions->count++] = (Mention){label, mark[1], mark + 2, rows, is_listed};
}

/* By path, and otherwise as they were released. */
static int compare_mentions(const void *left, const void *right)
{
    const Mention *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : COMPARE(a->rows, b->rows);
}

static Mentions list_mentions(ReleasedLabels singles, ReleasedLabels lists)
{
    Mentions mentions = {0};
    for (int i = 0; i < singles.count; i++)
        add_mention(&mentions, singles.labels[i].label, singles.labels[i].count, false);
    for (int i = 0; i < lists.count; i++) {
        for (char *next = lists.labels[i].label, *end; (end = strchr(next, *MEMBER_END));
             next = end + 1) {
            *end = 0;
            add_mention(&mentions, next, lists.labels[i].count, true);
        }
    }
    if (mentions.count > 0)
        qsort(mentions.items, mentions.count, sizeof(Mention), compare_mentions);
    return mentions;
}

/* The format that most of the strings have, or "text". Bare digits in a string are a code. */
static char *kind_of_strings(const Mention *first, const Mention *end)
{
    ReleasedLabel *shapes = ALLOCATE(ReleasedLabel, end - first);
    int count = 0;
    double rows = 0;
    for (const Mention *mention = first; mention < end; mention++) {
        if (mention->kind != LEAF_TEXT || mention->is_listed)
            continue;
        rows += mention->rows;
        if (*mention->shape)
            shapes[count++] = (ReleasedLabel){mention->shape, .count = mention->rows};
    }
    FoundFormat found = merge_shapes(shapes, count);
    bool is_formatted =
        found.pattern && found.rows > 0.8 * rows && strcmp(found.pattern, "#0") != 0;
    return is_formatted ? found.pattern : "text";
}

/* From all mentions of one path. `listed_rows` is 0 unless the lists cover the documents. */
static RankedMember merge_mentions(const Mention *first, const Mention *end, double listed_rows)
{
    static char *const KINDS[] = {"text", "integer", "number", "boolean", "json"};
    double rows[LEAF_KINDS] = {0}, total = 0, listed = 0;
    for (const Mention *mention = first; mention < end; mention++) {
        rows[mention->kind - LEAF_TEXT] += mention->rows;
        total += mention->rows;
        listed += mention->is_listed ? mention->rows : 0;
    }
    double *integers = &rows[LEAF_INTEGER - LEAF_TEXT], *numbers = &rows[LEAF_NUMBER - LEAF_TEXT];
    *numbers += *numbers > 0 ? *integers : 0;
    int best = LEAF_JSON - LEAF_TEXT;
    for (int kind = 0; kind < COUNT_OF(KINDS); kind++)
        best = rows[kind] > rows[best] ? kind : best;
    Member member = {first->path, best == 0 ? kind_of_strings(first, end) : KINDS[best]};
    if (rows[LEAF_NULL - LEAF_TEXT] > 0)
        member.presence = PRESENCE_OR_NULL;
    else if (listed_rows > 0 && listed > (1 - 1e-9) * listed_rows)
        member.presence = PRESENCE_ALWAYS;
    return (RankedMember){member, total};
}

static int compare_by_rows(const void *left, const void *right)
{
    const RankedMember *a = left, *b = right;
    return a->rows != b->rows ? COMPARE(b->rows, a->rows) : strcmp(a->member.path, b->member.path);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const Member *)a)->path, ((const Member *)b)->path);
}

static Members commonest(RankedMember *ranked, int count)
{
    qsort(ranked, count, sizeof *ranked, compare_by_rows);
    Members members = {ALLOCATE(Member, MAX_MEMBERS), LESSER(count, MAX_MEMBERS)};
    for (int i = 0; i < members.count; i++)
        members.items[i] = ranked[i].member;
    qsort(members.items, members.count, sizeof(Member), compare_paths);
    return members;
}

static bool lies_inside(const char *path, const char *outer)
{
    return strncmp(path, outer, strlen(outer)) == 0 && path[strlen(outer)] == *PATH_SEPARATOR;
}

Members merge_members(ReleasedLabels singles, ReleasedLabels lists, double documents)
{
    double listed_rows = 0;
    for (int i = 0; i < lists.count; i++)
        listed_rows += lists.labels[i].count;
    listed_rows *= listed_rows > COVERING_SHARE * documents;
    Mentions mentions = list_mentions(singles, lists);
    RankedMember *ranked = ALLOCATE(RankedMember, mentions.count);
    int count = 0;
    for (int first = 0, end = 0; first < mentions.count; first = end) {
        const char *path = mentions.items[first].path;
        while (end < mentions.count && strcmp(mentions.items[end].path, path) == 0)
            end++;
        /* A key that holds an object in some documents is one in all. */
        if (end == mentions.count || !lies_inside(mentions.items[end].path, path))
            ranked[count++] =
                merge_mentions(mentions.items + first, mentions.items + end, listed_rows);
    }
    return commonest(ranked, count);
}

Members merge_elements(ReleasedLabels singles)
{
    RankedMember *ranked = ALLOCATE(RankedMember, singles.count);
    for (int i = 0; i < singles.count; i++)
        ranked[i] = (RankedMember){{singles.labels[i].label, "boolean", PRESENCE_ALWAYS},
                                   singles.labels[i].count};
    return commonest(ranked, singles.count);
}

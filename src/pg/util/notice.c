#include "pg/util/notice.h"

#include "lib/stringinfo.h"

void notify_lines(const char *message, List *lines, const char *hint)
{
    StringInfo detail = makeStringInfo();
    ListCell *line;
    foreach(line, lines)
        appendStringInfo(detail, "%s%s", detail->len ? "\n" : "", (char *)lfirst(line));
    if (lines)
        ereport(NOTICE, errmsg("%s", message), errdetail("%s", detail->data), errhint("%s", hint));
}

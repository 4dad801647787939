#include "discovery/directives.h"

const char *const FINDING_NAMES[FINDING_COUNT] = {FINDINGS(FINDING_NAME)};

#define FINDING_COLUMNS(kind, name, columns) columns,
const int MOST_NAMED_COLUMNS[FINDING_COUNT] = {FINDINGS(FINDING_COLUMNS)};

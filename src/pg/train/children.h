/* A model whose option "parent" names another model holds a copy of that one's keys. */
#pragma once

#include "postgres.h"

/* Call it on a model just replaced: gives its children the new keys, which costs no budget. */
void update_children(Oid parent);

/* Values such as 9999-12-31 or -1, which mean something other than the number that they are. */
#pragma once

#include "discovery/search.h"

/* For dates and timestamps, the columns of declared gaps, and where the options say so. */
void find_stand_ins(Discovery *discovery);

/* For one column, whose few commonest values may stand out from the rest. */
void separate_stand_ins(Discovery *discovery, Probe *probe);

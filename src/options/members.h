/* The options "keys" and "elements" of a column. */
#pragma once

#include "model/member.h"
#include "options/json.h"

/* {"plan": "text", "place": {"floor": "integer not null"}, "ends": "YYYY-MM-DD or null"} */
Members read_keys(const Json *option);
/* ["red", "green"] */
Members read_elements(const Json *option);

#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* A NOTICE whose detail is these C strings, one to a line. Nothing if there are none. */
void notify_lines(const char *message, List *lines, const char *hint);

/* Training later, or in another process, on just the rows that the present session would read. */
#pragma once

#include "postgres.h"

#include "utils/guc.h"

/* What the session has changed among the settings of one context, as a text[] of name=value. */
Datum session_settings(GucContext context);

/* The part of them that is safe to keep for years: search_path, and this extension's. */
Datum lasting_settings(void);

/* The other custom settings that it has changed, as a text[]. Their values may be secrets. */
Datum custom_setting_names(void);

/* Lasts until the current level of settings is left, as by restore_role. */
void apply_settings(Datum settings, GucContext context);

/* Empties the application's settings that this process got from the role it connected as. */
void forget_login_settings(void);

/* Whether the current user's rows could depend on more of the session than roles and settings. */
bool rows_depend_on_connection(Oid source);

/* Whether they could depend on anything at all about the session. */
bool rows_depend_on_session(Oid source);

/* Help with misspelt names. */
#pragma once

/* A hint that names the candidate spelt most like `name`; NULL if none is near. */
char *suggest_name(const char *name, const char *const *candidates, int count);

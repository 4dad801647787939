#pragma once

/* As sprintf, into new memory. */
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

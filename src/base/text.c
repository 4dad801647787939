#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/host.h"

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = ALLOCATE(char, size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

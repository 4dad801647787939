/* parse_options must return or raise an error, whatever the text. */
#include "base/common.h"
#include "options/options.h"
#include "support/host.h"

static void parse(void *text)
{
    parse_options(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    catch_failure(parse, memcpy(allocate(length + 1, 1), bytes, length));
    release_all();
    return 0;
}

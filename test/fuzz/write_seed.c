/* Prints a first input for fuzz_model: a mixture if there is an argument, else a junction tree. */
#include <stdio.h>

#include "support/example_model.h"

int main(int argument_count, char **arguments)
{
    Writer stored = model_write(argument_count > 1 ? example_mixture(4) : example_tree());
    return fwrite(stored.bytes, stored.length - MODEL_CHECKSUM_BYTES, 1, stdout) != 1;
}

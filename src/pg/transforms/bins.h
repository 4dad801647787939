/* A loop over all the bins of a domain, in the order that Draw.bin_index counts them. */
#pragma once

#include "domain/domain.h"

#define FOR_EACH_BIN(bin, domain)                                                                  \
    for (const DomainMode *mode_ = (domain)->modes;                                                \
         mode_ < (domain)->modes + (domain)->mode_count; mode_++)                                  \
        for (Bin * (bin) = mode_->bins; (bin) < mode_->bins + mode_->bin_count; (bin)++)

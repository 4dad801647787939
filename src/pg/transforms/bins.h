/* Questions about all the bins of a domain. */
#pragma once

#include "model/sampler.h"

/* In the order that Draw.bin_index counts them. */
#define FOR_EACH_BIN(bin, domain)                                                                  \
    for (const DomainMode *mode_ = (domain)->modes, *end_ = mode_ + (domain)->mode_count;          \
         mode_ < end_; mode_++)                                                                    \
        for (Bin * (bin) = mode_->bins; (bin) < mode_->bins + mode_->bin_count; (bin)++)

int count_bins(const Domain *domain, BinKind kind);

/* A new array of the domain's labels. */
char **list_labels(const Domain *domain, int *count);

/* From the least to the greatest number, NaN counting as both infinities; empty if it has none. */
NumberRange extent_of(const Domain *domain);
NumberRange extend_by_bin(NumberRange extent, const Bin *bin);

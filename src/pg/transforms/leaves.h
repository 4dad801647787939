/* A loop over all the leaves of a domain, in the order that Draw.leaf_index counts them. */
#pragma once

#include "domain/domain.h"

#define FOR_EACH_LEAF(leaf, domain)                                                                \
    for (const DomainMode *mode_ = (domain)->modes;                                                \
         mode_ < (domain)->modes + (domain)->mode_count; mode_++)                                  \
        for (Leaf * (leaf) = mode_->leaves; (leaf) < mode_->leaves + mode_->leaf_count; (leaf)++)

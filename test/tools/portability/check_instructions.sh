#!/usr/bin/env bash
# Fails if an x86-64 library uses an instruction that came after SSE2 anywhere but in the clones
# of a function among which the loader chooses (src/base/simd.h).
set -euo pipefail

if [ "$(uname -m)" != x86_64 ]; then exit 0; fi

objdump --disassemble --no-show-raw-insn "$1" | awk '
    BEGIN {
        later = "^(v|k[a-z]+[bwdq]$|popcnt|lzcnt|movbe|crc32|andn$|bextr|bls[imr]|bzhi|mulx|pdep" \
            "|pext$|rorx|s[ah][lr]x|round[ps]|p?blend|ptest|pmov[sz]x|pm(in|ax)(s[bd]|u[wd])" \
            "|pmul(ld|dq)|pshufb|palignr|pabs|p?h(add|sub)|addsub|p(insr|extr)[bdq]|pcmp(eq|gt)q" \
            "|packusdw|(insert|extract)ps|mov(d|s[hl])dup|lddqu|fisttp)"
    }
    /^[0-9a-f]+ <.*>:$/ { symbol = $2; next }
    $2 !~ later { next }
    symbol ~ /\.arch_x86_64_v/ { dispatched++; next }
    { print symbol, $2; strays++ }
    END {
        print dispatched + 0 " newer instructions behind CPU dispatch, " strays + 0 " outside it"
        exit strays || !dispatched
    }'

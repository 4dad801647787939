#include "pg/types/regex.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "regex/regexport.h"

#include "base/common.h"

#define MAX_AUTOMATON_STATES 2000
#define MAX_MATCH_LENGTH 300
#define ENOUGH_CAPACITY 1e12

/* Bit c stands for the ASCII character c. */
typedef uint128 Characters;

/* The best way found to a state with a text of some length. */
typedef struct Route {
    double capacity; /* 0: there is none */
    int previous;
    Characters last;
} Route;

typedef struct Automaton {
    regex_t regex;
    int state_count;
    regex_arc_t **arcs;
    int *arc_counts;
    Characters *colours;
} Automaton;

static Characters span(char first, char last)
{
    return ((Characters)1 << (last + 1)) - ((Characters)1 << first);
}

/* Letters of one case and digits where there are any, so that texts differ in any collation. */
static void write_alphabet(Characters allowed, char *alphabet)
{
    Characters letters = allowed & span('a', 'z');
    Characters chosen = (letters ? letters : allowed & span('A', 'Z')) | (allowed & span('0', '9'));
    if (!chosen) {
        Characters visible = allowed & span('!', '~');
        chosen = visible ? visible & -visible : allowed;
    }
    for (int character = ' '; character <= '~'; character++)
        if (chosen >> character & 1)
            *alphabet++ = (char)character;
    *alphabet = 0;
}

static void read_colours(Automaton *automaton)
{
    int count = pg_reg_getnumcolors(&automaton->regex);
    automaton->colours = ALLOCATE(Characters, count);
    Characters unnamed = span(' ', '~');
    for (int colour = 0; colour < count; colour++) {
        int size = pg_reg_getnumcharacters(&automaton->regex, colour);
        pg_wchar *members = ALLOCATE(pg_wchar, Max(size, 0));
        pg_reg_getcharacters(&automaton->regex, colour, members, size);
        for (int i = 0; i < size; i++)
            if (members[i] >= ' ' && members[i] <= '~')
                automaton->colours[colour] |= (Characters)1 << members[i];
        unnamed &= ~automaton->colours[colour];
    }
    automaton->colours[COLOR_WHITE] = unnamed;
}

static void read_arcs(Automaton *automaton)
{
    automaton->arcs = ALLOCATE(regex_arc_t *, automaton->state_count);
    automaton->arc_counts = ALLOCATE(int, automaton->state_count);
    for (int state = 0; state < automaton->state_count; state++) {
        int count = automaton->arc_counts[state] = pg_reg_getnumoutarcs(&automaton->regex, state);
        automaton->arcs[state] = ALLOCATE(regex_arc_t, count);
        pg_reg_getoutarcs(&automaton->regex, state, automaton->arcs[state], count);
    }
}

/* Extends each route in `from` by one character. */
static void advance(const Automaton *automaton, const Route *from, Route *to)
{
    Characters *leading_to = ALLOCATE(Characters, automaton->state_count);
    for (int state = 0; state < automaton->state_count; state++) {
        const regex_arc_t *arcs = automaton->arcs[state];
        int count = from[state].capacity > 0 ? automaton->arc_counts[state] : 0;
        for (int i = 0; i < count; i++)
            leading_to[arcs[i].to] |=
                arcs[i].co == COLOR_RAINBOW ? span(' ', '~') : automaton->colours[arcs[i].co];
        for (int i = 0; i < count; i++) {
            char alphabet[128];
            write_alphabet(leading_to[arcs[i].to], alphabet);
            double capacity = from[state].capacity * (double)strlen(alphabet);
            if (capacity > to[arcs[i].to].capacity)
                to[arcs[i].to] = (Route){fmin(capacity, 1e300), state, leading_to[arcs[i].to]};
            leading_to[arcs[i].to] = 0;
        }
    }
    deallocate(leading_to);
}

static bool may_end_in(const Automaton *automaton, int state)
{
    for (int i = 0; i < automaton->arc_counts[state]; i++) {
        regex_arc_t arc = automaton->arcs[state][i];
        if (arc.to == pg_reg_getfinalstate(&automaton->regex) &&
            pg_reg_colorisend(&automaton->regex, arc.co))
            return true;
    }
    return false;
}

static void append_route(StringInfo source, Route **routes, int length, int state)
{
    if (length == 0)
        return;
    char alphabet[128];
    append_route(source, routes, length - 1, routes[length][state].previous);
    write_alphabet(routes[length][state].last, alphabet);
    append_choices(source, alphabet, 1);
}

static pg_noinline char *find_best_route(const Automaton *automaton, int min_length, int max_length)
{
    Route **routes = ALLOCATE(Route *, max_length + 1);
    routes[0] = ALLOCATE(Route, automaton->state_count);
    int first = pg_reg_getinitialstate(&automaton->regex);
    for (int i = 0; i < automaton->arc_counts[first]; i++)
        if (pg_reg_colorisbegin(&automaton->regex, automaton->arcs[first][i].co))
            routes[0][automaton->arcs[first][i].to].capacity = 1;

    int best_length = 0, best_state = 0;
    double best = 0;
    for (int length = 1; length <= max_length && best < ENOUGH_CAPACITY; length++) {
        check_cancel();
        routes[length] = ALLOCATE(Route, automaton->state_count);
        advance(automaton, routes[length - 1], routes[length]);
        for (int state = 0; length >= min_length && state < automaton->state_count; state++) {
            if (routes[length][state].capacity > best && may_end_in(automaton, state)) {
                best = routes[length][state].capacity;
                best_length = length;
                best_state = state;
            }
        }
    }
    StringInfo source = makeStringInfo();
    append_route(source, routes, best_length, best_state);
    return best > 0 ? source->data : NULL;
}

char *template_from_regex(const char *regex, int min_length, int max_length)
{
    /* A match may have anything around it. Case does not matter to one text. */
    const char *whole = psprintf("^.*(?:%s).*$", regex + (strncmp(regex, "(?i)", 4) == 0 ? 4 : 0));
    pg_wchar *wide = ALLOCATE(pg_wchar, strlen(whole) + 1);
    int length = pg_mb2wchar(whole, wide);
    Automaton *automaton = ALLOCATE(Automaton, 1);
    if (pg_regcomp(&automaton->regex, wide, length, REG_ADVANCED | REG_NOSUB, C_COLLATION_OID) !=
        REG_OKAY)
        return NULL;

    char *volatile source = NULL;
    PG_TRY();
    {
        automaton->state_count = pg_reg_getnumstates(&automaton->regex);
        if (automaton->state_count <= MAX_AUTOMATON_STATES) {
            read_colours(automaton);
            read_arcs(automaton);
            source = find_best_route(automaton, min_length, Min(max_length, MAX_MATCH_LENGTH));
        }
    }
    PG_FINALLY();
    {
        pg_regfree(&automaton->regex);
    }
    PG_END_TRY();
    return source;
}

char *like_to_regex(const char *pattern)
{
    StringInfo regex = makeStringInfo();
    appendStringInfoChar(regex, '^');
    for (const char *next = pattern; *next; next++) {
        if (*next == '%' || *next == '_') {
            appendStringInfoString(regex, *next == '%' ? ".*" : ".");
            continue;
        }
        next += *next == '\\' && next[1];
        if (strchr("\\^$.|?*+()[]{}", *next))
            appendStringInfoChar(regex, '\\');
        appendStringInfoChar(regex, *next);
    }
    appendStringInfoChar(regex, '$');
    return regex->data;
}

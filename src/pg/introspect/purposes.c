#include "pg/introspect/purposes.h"

#include <ctype.h>

#include "base/common.h"
#include "pg/types/template.h"

#define D2 DIGIT DIGIT
#define D3 D2 DIGIT
#define D4 D2 D2
#define MAX_TEMPLATES 5

typedef struct Purpose {
    const char *words; /* each between spaces */
    /* A # is a counter with as many digits as there is room for. */
    const char *templates[MAX_TEMPLATES];
} Purpose;

/*
 * Each comes from a range that is reserved for examples or is never assigned: example.com, the
 * telephone numbers 555-01xx and the country code 999, the ZIP codes 000xx and the postcode area
 * ZZ, the networks 192.0.2 and 2001:db8, and numbers that start with 000.
 */
static const Purpose PURPOSES[] = {
    {" email mail emailaddress ", {"user#@example.com"}},
    {" phone telephone tel mobile fax cellphone msisdn phonenumber ",
     {"+1-" CHOICE("23456789") D2 "-555-01" D2, CHOICE("23456789") D2 "55501" D2, "55501" D2,
      "+999" D4 D3 D3, "0" D3 D3 D3}},
    {" zip zipcode plz ", {"000" D2}},
    {" postcode postal postalcode ", {"ZZ" CHOICE("123456789") DIGIT " " DIGIT "ZZ", "000" D2}},
    {" url uri website homepage ", {"https://example.com/#"}},
    {" hostname ", {"host#.example.com"}},
    {" ip ipv ipaddress ", {"192.0.2." CHOICE("123456789") DIGIT, "2001:db8::" D4 ":" D4 ":" D4}},
    {" ssn ", {"000-" D2 "-" D4, "000" D2 D4}},
    {" iban ", {"ZZ00" D4 D4 D4 D4}},
    {" street address addr ", {"# Example Street"}},
};

/* Words that can follow a purpose, as in phone_number. Any other changes it, as in phone_type. */
static const char *const NEUTRAL_WORDS = " address addr code line no nr num number ";

/* In lower case, each between spaces: "homePhone_2" gives " home " and " phone ". */
static List *words_of(const char *name)
{
    List *words = NIL;
    StringInfo word = makeStringInfo();
    for (const unsigned char *next = (const unsigned char *)name; *next; next++) {
        if (!isalpha(*next))
            continue;
        appendStringInfoChar(word, (char)pg_ascii_tolower(*next));
        if (!isalpha(next[1]) || (islower(*next) && isupper(next[1]))) {
            words = lappend(words, psprintf(" %s ", word->data));
            resetStringInfo(word);
        }
    }
    return words;
}

/* The last word that says something decides, so that email_address is no street. */
static const Purpose *purpose_of(const char *name)
{
    const Purpose *found = NULL;
    List *words = words_of(name);
    for (int i = list_length(words) - 1; i >= 0; i--) {
        const char *word = list_nth(words, i);
        for (int j = 0; j < COUNT_OF(PURPOSES); j++)
            if (strstr(PURPOSES[j].words, word))
                found = &PURPOSES[j];
        if (!strstr(NEUTRAL_WORDS, word))
            break;
    }
    return found;
}

static char *fit_template(const char *source, int max_length)
{
    const char *counter = strchr(source, '#');
    if (!counter) {
        Template template = template_open(source);
        return (int)strlen(template_fill(&template, 0)) <= max_length ? pstrdup(source) : NULL;
    }
    int digits = max_length - (int)strlen(source) + 1;
    StringInfo fitted = makeStringInfo();
    appendBinaryStringInfo(fitted, source, (int)(counter - source));
    append_counter(fitted, digits);
    appendStringInfoString(fitted, counter + 1);
    return digits >= MIN_COUNTER_DIGITS ? fitted->data : NULL;
}

List *templates_for_name(const char *name, int max_length)
{
    const Purpose *purpose = purpose_of(name);
    List *templates = NIL;
    for (int i = 0; purpose && i < MAX_TEMPLATES && purpose->templates[i]; i++) {
        char *template = fit_template(purpose->templates[i], max_length);
        templates = template ? lappend(templates, template) : templates;
    }
    return templates;
}

bool is_named_like_key(const char *name)
{
    static const char *const KEY_WORDS = " code guid id identifier invoice key no nr num number "
                                         "ref reference serial sku token uid uuid ";
    List *words = words_of(name);
    return words && strstr(KEY_WORDS, llast(words));
}

bool is_named_like_code(const char *name)
{
    return is_named_like_key(name) || purpose_of(name);
}

#include "pg/report/html.h"

#include <math.h>

#include "mb/pg_wchar.h"

#define DASH "&ndash;"

static const char STYLE[] =
    ":root{--ink:#1c2430;--soft:#586374;--rule:#dde2e9;--real:#33658a;--synthetic:#ee8434}"
    "*{box-sizing:border-box;print-color-adjust:exact;-webkit-print-color-adjust:exact}"
    "body{margin:0;background:#fff;color:var(--ink);overflow-wrap:anywhere;"
    "font:15px/1.5 system-ui,-apple-system,'Segoe UI',Roboto,'Liberation Sans',Arial,sans-serif}"
    "main{max-width:1120px;margin:0 auto;padding:24px 28px 48px}"
    ".banner{padding:11px 28px;text-align:center;border-bottom:1px solid var(--rule)}"
    ".good{background:#e3f3e8;color:#17562d}.fair{background:#fdf1d3;color:#6b4a00}"
    ".bad{background:#fbe3e1;color:#8c1d14}.plain{background:#edf0f4;color:#465163}"
    "h1{font-size:30px;line-height:1.2;margin:2px 0 6px}h2{font-size:21px;margin:0 0 4px}"
    "h3{font-size:15px;margin:0}p{margin:0 0 12px}ul{margin:6px 0 0;padding-left:20px}"
    ".kicker{font-size:12px;font-weight:700;letter-spacing:.07em;text-transform:uppercase;"
    "color:var(--soft);margin:0}.soft,small{color:var(--soft)}section>p{max-width:860px}"
    "section{margin-top:28px;padding-top:22px;border-top:1px solid var(--rule)}"
    ".grid{display:grid;gap:14px;margin:12px 0 16px;"
    "grid-template-columns:repeat(var(--repeat,auto-fill),minmax(min(100%,var(--least)),1fr))}"
    ".cards{--least:230px;--repeat:auto-fit}.halves{--least:440px}.thirds{--least:310px}"
    ".card{border:1px solid var(--rule);border-radius:8px;padding:12px 15px;break-inside:avoid}"
    ".card p{font-size:14px;margin:8px 0 0}.big{font-size:28px;font-weight:700;margin:2px 0}"
    ".big small{font-size:14px;font-weight:400}"
    ".pill{font-size:12px;font-weight:700;border-radius:10px;padding:2px 9px;white-space:nowrap}"
    ".head{display:flex;justify-content:space-between;align-items:baseline;gap:10px}"
    "h3 small{font-weight:400;margin-left:6px}.card>small{display:block;font-size:12px}"
    ".key{display:inline-block;width:11px;height:11px;border-radius:2px;margin:0 5px 0 10px}"
    ".real{fill:var(--real);background:var(--real)}.reference{fill:#9aa5b4;background:#9aa5b4}"
    ".synthetic{fill:var(--synthetic);background:var(--synthetic)}"
    "svg{display:block;width:100%;height:auto;margin:6px 0 4px;font-size:10.5px}"
    "text{fill:var(--soft)}.end{text-anchor:end}.middle{text-anchor:middle}"
    "line{stroke:var(--rule)}polyline.real,polyline.synthetic{fill:none;stroke-linejoin:round}"
    "polyline.real{stroke:var(--real);stroke-width:2}"
    "polyline.synthetic{stroke:var(--synthetic);stroke-width:2;stroke-dasharray:5 "
    "3}circle{opacity:.4}"
    "table{border-collapse:collapse;width:100%;font-size:14px;margin:8px 0 14px}"
    "th,td{text-align:left;padding:6px 14px 6px 0;border-bottom:1px solid var(--rule);"
    "overflow-wrap:break-word}th{font-size:12px;color:var(--soft)}tr{break-inside:avoid}"
    ".number{text-align:right;font-variant-numeric:tabular-nums;white-space:nowrap}"
    ".bar{width:32%}.bar svg{height:12px;margin:0}h2{break-after:avoid}"
    "code,pre{font-family:ui-monospace,Menlo,Consolas,'Liberation Mono',monospace;font-size:.9em}"
    "pre{font-size:11px;line-height:1.35;white-space:pre-wrap;margin:8px 0 0;padding:7px 9px;"
    "background:#f5f7f9;border-radius:5px;color:var(--soft)}"
    ".facts th{width:190px;font-size:14px;color:var(--ink);vertical-align:top}"
    ".facts td{padding-left:10px}text.real{fill:var(--real)}text.synthetic{fill:#b85a12}"
    ".diagram "
    "svg{font-size:12px}.diagram,#sign-off{break-inside:avoid}.link{fill:none;stroke:#9aa5b4;"
    "stroke-width:1."
    "5}"
    ".halo{paint-order:stroke;stroke:#fff;stroke-width:4px}"
    ".name{font-size:14px;font-weight:700;fill:var(--ink)}.box{stroke:#9aa5b4;fill:#edf0f4}"
    ".box.good{fill:#e3f3e8}.box.fair{fill:#fdf1d3}.box.bad{fill:#fbe3e1}"
    "nav{font-size:14px}a{color:var(--real);margin-right:16px;white-space:nowrap}"
    "@media(max-width:700px){main{padding:16px}section{overflow-x:auto}}"
    "@media print{body{zoom:.75}nav{display:none}main{padding:12px 0}.thirds{--least:260px}"
    ".halves{--least:400px}section>p,tr:first-child{break-inside:avoid;break-after:avoid}}";

char *shortened(const char *text, int characters)
{
    /* SQL_ASCII says nothing of its bytes, which most often are UTF-8. */
    const char *next = GetDatabaseEncoding() == PG_SQL_ASCII
                           ? text
                           : pg_server_to_any(text, strlen(text), PG_UTF8);
    StringInfo safe = makeStringInfo();
    for (int left = strlen(next), count = 1; left > 0; count++) {
        int length = pg_encoding_verifymbchar(PG_UTF8, next, left);
        pg_wchar code = length > 0 ? utf8_to_unicode((const unsigned char *)next) : 0xFFFD;
        next += Max(length, 1);
        left -= Max(length, 1);
        if (count == characters && left > 0) {
            put(safe, "&hellip;");
            break;
        }
        if (code < ' ' || code > '~' || strchr("<>&\"'", (int)code))
            put(safe, "&#%u;", code);
        else
            appendStringInfoChar(safe, (char)code);
    }
    return safe->data;
}

char *escaped(const char *text)
{
    return shortened(text, PG_INT32_MAX);
}

char *as_percent(double share)
{
    if (isnan(share))
        return DASH;
    if (share > 0 && share < 0.0005)
        return "&lt;0.1%";
    return psprintf("%.*f%%", share == 0 || share == 1 ? 0 : 1, 100 * share);
}

char *as_decimal(double number)
{
    return isnan(number)         ? DASH
           : fabs(number) < 1000 ? psprintf("%.3f", number)
                                 : as_compact(number);
}

char *as_count(double count)
{
    if (isnan(count))
        return DASH;
    return count < 1000 || isinf(count)
               ? psprintf("%.0f", count)
               : psprintf("%s,%03.0f", as_count(floor(count / 1000)), fmod(count, 1000));
}

char *as_compact(double number)
{
    double size = fabs(number);
    return isnan(number)                ? DASH
           : size < 1e4 || size >= 1e12 ? psprintf("%.4g", number)
           : size < 1e6                 ? psprintf("%.4gk", number / 1e3)
           : size < 1e9                 ? psprintf("%.4gM", number / 1e6)
                                        : psprintf("%.4gB", number / 1e9);
}

char *counted(int count, const char *noun)
{
    return psprintf("%s %s%s", as_count(count), noun, count == 1 ? "" : "s");
}

char *name_list(const List *names, int limit)
{
    StringInfo list = makeStringInfo();
    for (int i = 0; i < Min(list_length(names), limit); i++)
        put(list, "%s<b>%s</b>", i > 0 ? ", " : "", escaped(list_nth(names, i)));
    if (list_length(names) > limit)
        put(list, " and %d more", list_length(names) - limit);
    return list->data;
}

char *pill(Verdict verdict)
{
    return psprintf("<span class=\"pill %s\">%s</span>", verdict.css_class, verdict.word);
}

void open_page(StringInfo page, const char *title)
{
    put(page,
        "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">"
        "<meta http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">"
        "<title>%s: synthetic data report</title>\n<style>%s</style></head><body>\n",
        escaped(title), STYLE);
}

void close_page(StringInfo page)
{
    put(page, "</body></html>\n");
}

void open_section(StringInfo page, const char *anchor, const char *heading,
                  const char *introduction)
{
    put(page, "<section id=\"%s\"><h2>%s</h2>", anchor, heading);
    if (introduction)
        put(page, "<p class=\"soft\">%s</p>", introduction);
}

void close_section(StringInfo page)
{
    put(page, "</section>\n");
}

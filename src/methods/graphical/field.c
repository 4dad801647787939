#include "methods/graphical/field.h"

#include <math.h>

#include "base/common.h"
#include "base/simd.h"

/* Floors that keep products of probabilities clear of subnormal numbers, which are slow. */
#define LEAST_LOG_RATIO (-25.0F)
#define LEAST_PROBABILITY 1e-15F
#define PADDING_LOG (-1e20F)

static void attach(Field *field, Link *link, Scope scope, int *flat_length)
{
    int feature = junction_home(field->junction, &scope);
    Clique *home = &field->cliques[feature];
    Scope line = scope_without(&scope, feature);
    *link = (Link){
        .next = home->links,
        .home = home,
        .scope = scope,
        .start = *flat_length,
        .cells = (int)scope_cells(&scope),
        .line_count = (int)scope_cells(&line),
        .line_of = map_cells(&field->junction->parents[feature], &line),
    };
    line.axes[line.count++] = field->junction->axes[feature];
    link->cell_of = map_cells(&line, &scope);
    home->links = link;
    *flat_length += link->cells;
}

Field *field_new(const Junction *junction, const Marginal *terms, int term_count)
{
    Field *field = ALLOCATE(Field, 1);
    *field = (Field){junction, ALLOCATE(Clique, junction->feature_count),
                     ALLOCATE(Link, term_count), term_count};
    for (int i = 0; i < term_count; i++)
        attach(field, &field->terms[i], marginal_scope(&terms[i]), &field->term_cells);

    int flat_length = field->term_cells, largest = 0;
    for (int feature = 0; feature < junction->feature_count; feature++) {
        Clique *clique = &field->cliques[feature];
        clique->axis = junction->axes[feature];
        clique->rows = (int)scope_cells(&junction->parents[feature]);
        clique->width = padded(clique->axis.size);
        clique->table = ALLOCATE(float, clique->rows * clique->width);
        clique->row_sums = ALLOCATE(float, clique->rows);
        largest = GREATER(largest, clique->rows * clique->width);
        if (junction->positions[feature] == 0)
            clique->upward = (Link){.start = flat_length++, .cells = 1};
        else
            attach(field, &clique->upward, junction->parents[feature], &flat_length);
        clique->upward.child = clique;
    }
    field->logs = ALLOCATE(float, flat_length);
    field->probabilities = ALLOCATE(float, flat_length);
    field->scratch = ALLOCATE(float, largest);
    return field;
}

void field_free(Field *field)
{
    for (int feature = 0; feature < field->junction->feature_count; feature++) {
        Clique *clique = &field->cliques[feature];
        for (Link *link = clique->links; link; link = link->next) {
            deallocate(link->line_of);
            deallocate(link->cell_of);
        }
        deallocate(clique->table);
        deallocate(clique->row_sums);
    }
    deallocate(field->cliques);
    deallocate(field->terms);
    deallocate(field->logs);
    deallocate(field->probabilities);
    deallocate(field->scratch);
    deallocate(field);
}

typedef float Lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

static inline void add_row(float *sum, const float *addend, int width)
{
    for (int i = 0; i < width; i += LANES)
        *(Lanes *)(sum + i) += *(const Lanes *)(addend + i);
}

/* Adds the link's logs to every cell of its clique. */
static VECTORISED void absorb(const Field *field, const Link *link)
{
    const Clique *clique = link->home;
    int size = clique->axis.size, width = clique->width, rows = clique->rows;
    float *lines = field->scratch, *table = clique->table;
    const float *logs = field->logs + link->start;
    const int *line_of = link->line_of, *cell_of = link->cell_of;
    for (float *line = lines; line < lines + link->line_count * width; line += width) {
        *(Lanes *)(line + width - LANES) = (Lanes){0} + PADDING_LOG;
        for (int bin = 0; bin < size; bin++)
            line[bin] = logs[*cell_of++];
    }
    for (int row = 0; row < rows; row++)
        add_row(table + row * width, lines + line_of[row] * width, width);
}

/* Sums the clique's probabilities into the link's cells. */
static VECTORISED void project(const Field *field, const Link *link)
{
    const Clique *clique = link->home;
    int size = clique->axis.size, width = clique->width, rows = clique->rows;
    float *lines = field->scratch, *table = clique->table;
    float *probabilities = field->probabilities + link->start;
    const int *line_of = link->line_of, *cell_of = link->cell_of;
    memset(lines, 0, sizeof(float) * link->line_count * width);
    memset(probabilities, 0, sizeof(float) * link->cells);
    for (int row = 0; row < rows; row++)
        add_row(lines + line_of[row] * width, table + row * width, width);
    for (float *line = lines; line < lines + link->line_count * width; line += width)
        for (int bin = 0; bin < size; bin++)
            probabilities[*cell_of++] += line[bin];
}

/* Turns each row of logs into relative weights, and passes on the log of its total. */
static VECTORISED void exponentiate(const Clique *clique, float *row_logs)
{
    int size = clique->axis.size, width = clique->width, rows = clique->rows;
    float *table = clique->table, *row_sums = clique->row_sums;
    for (int row = 0; row < rows; row++) {
        float *logs = table + row * width, largest = logs[0];
        for (int bin = 1; bin < size; bin++)
            largest = GREATER(logs[bin], largest);
        for (int i = 0; i < width; i += LANES)
            *(Lanes *)(logs + i) -= largest;
        row_logs[row] = largest;
    }
    for (int cell = 0; cell < rows * width; cell++)
        table[cell] = fast_exp(GREATER(table[cell], LEAST_LOG_RATIO));
    for (int row = 0; row < rows; row++) {
        Lanes sums = {0};
        for (int i = 0; i < width; i += LANES)
            sums += *(Lanes *)(table + row * width + i);
        row_sums[row] = 0;
        for (int lane = 0; lane < LANES; lane++)
            row_sums[row] += sums[lane];
    }
    for (int row = 0; row < rows; row++)
        row_logs[row] += fast_log(row_sums[row]);
}

static VECTORISED void scale_rows(const Clique *clique, const float *row_probabilities)
{
    int width = clique->width, rows = clique->rows;
    float *table = clique->table, *row_sums = clique->row_sums;
    for (int row = 0; row < rows; row++) {
        float scale = GREATER(row_probabilities[row], LEAST_PROBABILITY) / row_sums[row];
        for (int i = 0; i < width; i += LANES)
            *(Lanes *)(table + row * width + i) *= scale;
    }
}

void field_propagate(Field *field, const float *potentials)
{
    check_cancel();
    const Junction *junction = field->junction;
    memcpy(field->logs, potentials, field->term_cells * sizeof(float));
    for (int position = junction->feature_count - 1; position >= 0; position--) {
        Clique *clique = &field->cliques[junction->order[position]];
        memset(clique->table, 0, sizeof(float) * clique->rows * clique->width);
        for (const Link *link = clique->links; link; link = link->next)
            absorb(field, link);
        exponentiate(clique, field->logs + clique->upward.start);
    }
    field->probabilities[field->cliques[junction->order[0]].upward.start] = 1;
    for (int position = 0; position < junction->feature_count; position++) {
        Clique *clique = &field->cliques[junction->order[position]];
        scale_rows(clique, field->probabilities + clique->upward.start);
        for (const Link *link = clique->links; link; link = link->next)
            project(field, link);
    }
}

/* The walk outward from an anchor. Its tables hold a padded row of the anchor's cells per cell. */
typedef struct Walk {
    const Field *field;
    int cells, width;
    float **joints;
} Walk;

/* A NULL link stands for the clique's own feature. */
static inline int cell_in(const Clique *clique, const Link *link, int row, int bin)
{
    if (!link)
        return bin;
    return link == &clique->upward ? row
                                   : link->cell_of[link->line_of[row] * clique->axis.size + bin];
}

/* From the anchor's distribution given each cell of one link, to its joint with another link. */
static VECTORISED float *carry(const Walk *walk, const Clique *clique, const Link *from,
                               const float *given, const Link *to)
{
    int width = walk->width;
    float *joint = ALLOCATE(float, (size_t)(to ? to->cells : clique->axis.size) * width);
    for (int row = 0; row < clique->rows; row++) {
        for (int bin = 0; bin < clique->axis.size; bin++) {
            float probability = clique->table[row * clique->width + bin];
            if (probability < LEAST_PROBABILITY * 1e5F)
                continue;
            const float *source = given + (size_t)cell_in(clique, from, row, bin) * width;
            float *sum = joint + (size_t)cell_in(clique, to, row, bin) * width;
            for (int i = 0; i < width; i += LANES)
                *(Lanes *)(sum + i) += probability * *(const Lanes *)(source + i);
        }
    }
    return joint;
}

/* Divides by the link's probabilities. The offset keeps later products from going subnormal. */
static VECTORISED void condition_on(const Walk *walk, const Link *link, float *joint)
{
    for (int cell = 0; cell < link->cells; cell++) {
        float scale = 1 / (walk->field->probabilities[link->start + cell] + LEAST_PROBABILITY);
        float *row = joint + (size_t)cell * walk->width;
        for (int i = 0; i < walk->width; i += LANES)
            *(Lanes *)(row + i) = *(Lanes *)(row + i) * scale + LEAST_PROBABILITY;
    }
}

static void visit(const Walk *walk, const Clique *clique, const Link *from, const float *given);

static void cross(const Walk *walk, const Clique *clique, const Link *from, const float *given,
                  const Link *edge)
{
    if (edge == from || !edge->child || !edge->home)
        return;
    float *beyond = carry(walk, clique, from, given, edge);
    condition_on(walk, edge, beyond);
    visit(walk, edge->child == clique ? edge->home : edge->child, edge, beyond);
    deallocate(beyond);
}

static void visit(const Walk *walk, const Clique *clique, const Link *from, const float *given)
{
    check_cancel();
    float *joint = carry(walk, clique, from, given, NULL);
    for (int bin = 0; bin < clique->axis.size; bin++)
        memcpy(walk->joints[clique->axis.feature] + bin * walk->cells, joint + bin * walk->width,
               walk->cells * sizeof(float));
    deallocate(joint);
    cross(walk, clique, from, given, &clique->upward);
    for (const Link *link = clique->links; link; link = link->next)
        cross(walk, clique, from, given, link);
}

float **field_joints(const Field *field, int term, const Scope *anchor)
{
    const Junction *junction = field->junction;
    int cells = (int)scope_cells(anchor);
    Walk walk = {field, cells, padded(cells), ALLOCATE(float *, junction->feature_count)};
    size_t bins = 0;
    for (int feature = 0; feature < junction->feature_count; feature++)
        bins += junction->axes[feature].size;
    walk.joints[0] = ALLOCATE(float, bins *cells);
    for (int feature = 1; feature < junction->feature_count; feature++)
        walk.joints[feature] = walk.joints[feature - 1] + junction->axes[feature - 1].size * cells;

    const Link *link = &field->terms[term];
    int *anchor_cells = map_cells(&link->scope, anchor);
    float *given = ALLOCATE(float, (size_t)link->cells *walk.width);
    for (int cell = 0; cell < link->cells; cell++)
        given[cell * walk.width + anchor_cells[cell]] = 1;
    visit(&walk, link->home, link, given);
    deallocate(anchor_cells);
    deallocate(given);
    return walk.joints;
}

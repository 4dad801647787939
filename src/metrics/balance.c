#include "metrics/balance.h"

#include "base/common.h"
#include "base/random.h"
#include "nn/vectors.h"

#define NEIGHBOURS 5
#define TILE_ROWS 64
/* Bounds memory when there are many small classes. */
#define MAX_GROWTH 4

typedef struct Neighbours {
    int rows[NEIGHBOURS + 1];
} Neighbours;

/* `distances` may all be off by one constant. Among fewer rows than wanted, the rest are `self`. */
static Neighbours nearest_of(const float *distances, int count, int self)
{
    Neighbours nearest;
    float least[NEIGHBOURS + 1];
    for (int rank = 0; rank < NEIGHBOURS; rank++) {
        nearest.rows[rank] = self;
        least[rank] = INFINITY;
    }
    for (int row = 0; row < count; row++) {
        if (row == self || !(distances[row] < least[NEIGHBOURS - 1]))
            continue;
        int rank = NEIGHBOURS;
        for (; rank > 0 && least[rank - 1] > distances[row]; rank--) {
            least[rank] = least[rank - 1];
            nearest.rows[rank] = nearest.rows[rank - 1];
        }
        least[rank] = distances[row];
        nearest.rows[rank] = row;
    }
    return nearest;
}

static Neighbours *find_neighbours(Matrix points)
{
    Neighbours *neighbours = ALLOCATE(Neighbours, points.rows);
    Matrix distances = matrix_new(TILE_ROWS, points.rows);
    float *norms = ALLOCATE(float, points.rows);
    for (int row = 0; row < points.rows; row++)
        norms[row] = dot(matrix_row(points, row), matrix_row(points, row), points.columns);
    for (int first = 0; first < points.rows; first += TILE_ROWS) {
        int count = LESSER(TILE_ROWS, points.rows - first);
        multiply(matrix_rows(distances, 0, count), -2, matrix_rows(points, first, count),
                 transposed(points), 0);
        for (int i = 0; i < count; i++) {
            add_scaled(matrix_row(distances, i), 1, norms, points.rows);
            neighbours[first + i] = nearest_of(matrix_row(distances, i), points.rows, first + i);
        }
        check_cancel();
    }
    deallocate(distances.values);
    deallocate(norms);
    return neighbours;
}

static void fill_class(Examples *balanced, const Examples *training, int class, int size,
                       int wanted)
{
    int width = training->features.columns;
    Matrix members = matrix_new(size, width);
    for (int row = 0, found = 0; found < size; row++)
        if (training->classes[row] == class)
            memcpy(matrix_row(members, found++), matrix_row(training->features, row),
                   width * sizeof(float));
    Matrix points = standardised(members, training->features);
    Neighbours *neighbours = find_neighbours(points);

    Random random = {class};
    for (int made = size; made < wanted; made++) {
        int from = random_below(&random, size);
        int to = neighbours[from].rows[random_below(&random, CLAMP(size - 1, 1, NEIGHBOURS))];
        const float *start = matrix_row(members, from), *end = matrix_row(members, to);
        float share = (float)random_unit(&random);
        float *features = matrix_row(balanced->features, balanced->features.rows);
        for (int feature = 0; feature < width; feature++)
            features[feature] = start[feature] + share * (end[feature] - start[feature]);
        balanced->classes[balanced->features.rows++] = class;
    }
    deallocate(members.values);
    deallocate(points.values);
    deallocate(neighbours);
}

Examples balance_by_smote(const Examples *training)
{
    blas_load();
    int rows = training->features.rows, width = training->features.columns;
    int sizes[MAX_CLASSES] = {0}, wanted = 0, total = 0;
    for (int row = 0; row < rows; row++) {
        int size = ++sizes[training->classes[row]];
        wanted = GREATER(wanted, size);
    }
    wanted = LESSER(wanted, MAX_GROWTH * rows / training->class_count);
    for (int class = 0; class < training->class_count; class ++)
        total += GREATER(sizes[class], wanted);

    Examples balanced = {matrix_new(total, width), ALLOCATE(int, total), training->class_count};
    balanced.features.rows = rows;
    memcpy(balanced.features.values, training->features.values,
           (size_t)rows * width * sizeof(float));
    memcpy(balanced.classes, training->classes, rows * sizeof(int));
    for (int class = 0; class < training->class_count; class ++)
        if (sizes[class] > 0 && sizes[class] < wanted)
            fill_class(&balanced, training, class, sizes[class], wanted);
    return balanced;
}

/*
 * A random forest (Breiman, 2001) on features cut into at most 256 bins. The test rows go down each
 * tree while it grows, so no tree is stored and a branch that no test row takes is never grown.
 */
#include "metrics/forest.h"

#include "base/common.h"
#include "base/parallel.h"
#include "metrics/table.h"

#define TREES 100
#define TREES_FOR_IMPORTANCE 20
#define BINS 256
#define ROWS_FOR_EDGES 2048
/* Votes are whole numbers, so that their sum does not depend on which thread grew which tree. */
#define WHOLE_VOTE 65536

/* A training row in one tree's bootstrap sample. */
typedef struct Member {
    int row;
    uint16_t class, copies;
} Member;

/* The members and test rows that reach a node. */
typedef struct Branch {
    Member *members;
    int member_count;
    int *tests;
    int test_count;
} Branch;

/* One thread's workspace. */
typedef struct Grower {
    Random random;
    Member *members, *unusual;
    int *tests, *feature_order;
    Branch *pending;
    int histogram[BINS * MAX_CLASSES]; /* [bin][class]; all zero between uses */
    int *votes;                        /* [test row][class] */
    int64_t *gains;                    /* [feature] */
} Grower;

typedef struct Forest {
    const Examples *training;
    int test_rows;
    uint8_t **bins; /* [feature][training rows, then test rows] */
    bool wants_importance;
    int first_tree;
    Grower *growers;
} Forest;

typedef struct Split {
    int feature, last_left_bin;
    float purity; /* over both sides, squared class counts divided by size: less Gini impurity */
} Split;

/* Edges lie midway between distinct values. The rest of the array is infinite. */
static int choose_edges(float edges[BINS], Matrix features, int feature)
{
    double values[ROWS_FOR_EDGES + 2], lowest = INFINITY, highest = -INFINITY;
    int count = LESSER(features.rows, ROWS_FOR_EDGES), distinct = 0;
    for (int i = 0; i < count; i++)
        values[i] = matrix_row(features, (int64_t)i * features.rows / count)[feature];
    for (int row = 0; row < features.rows; row++) {
        lowest = LESSER(lowest, matrix_row(features, row)[feature]);
        highest = GREATER(highest, matrix_row(features, row)[feature]);
    }
    values[count++] = lowest;
    values[count++] = highest;
    sort_numbers(values, count);
    for (int i = 0; i < count; i++)
        if (i == 0 || values[i] > values[distinct - 1])
            values[distinct++] = values[i];
    int bins = CLAMP(distinct, 1, BINS);
    for (int bin = 1; bin <= BINS; bin++) {
        int above = bin * distinct / bins;
        edges[bin - 1] = bin < bins ? (float)((values[above - 1] + values[above]) / 2) : INFINITY;
    }
    return bins;
}

static uint8_t *bin_feature(Matrix training, Matrix test, int feature)
{
    float edges[BINS];
    int bin_count = choose_edges(edges, training, feature), first_step = BINS / 2;
    while (first_step >= bin_count)
        first_step /= 2;
    uint8_t *bins = ALLOCATE(uint8_t, training.rows + test.rows);
    for (int row = 0; row < training.rows + test.rows; row++) {
        float value = row < training.rows ? matrix_row(training, row)[feature]
                                          : matrix_row(test, row - training.rows)[feature];
        int bin = 0;
        for (int step = first_step; step > 0; step /= 2)
            bin += (value > edges[bin + step - 1]) * step;
        bins[row] = bin;
    }
    return bins;
}

static inline float purity_of(const int *counts, int classes)
{
    float squares = 0, size = 0;
    for (int class = 0; class < classes; class ++) {
        squares += (float)counts[class] * (float)counts[class];
        size += (float)counts[class];
    }
    return squares / size;
}

/* Improves `best` if the feature can. False if the feature is constant in the branch. */
static bool try_feature(const Forest *forest, Grower *grower, Branch branch, const int *totals,
                        int feature, Split *best)
{
    const uint8_t *bins = forest->bins[feature];
    int classes = forest->training->class_count, usual = bins[branch.members[0].row], same = 1;
    while (same < branch.member_count && bins[branch.members[same].row] == usual)
        same++;
    if (same == branch.member_count)
        return false;

    /* Adding to one counter row after row is slow, and most rows of a flag share a bin. */
    int unusual = 0;
    for (int i = same; i < branch.member_count; i++) {
        grower->unusual[unusual] = branch.members[i];
        unusual += bins[branch.members[i].row] != usual;
    }
    uint8_t occupied[BINS] = {0};
    occupied[usual] = 1;
    for (int i = 0; i < unusual; i++) {
        Member member = grower->unusual[i];
        grower->histogram[bins[member.row] * classes + member.class] += member.copies;
        grower->histogram[usual * classes + member.class] -= member.copies;
        occupied[bins[member.row]] = 1;
    }
    int left[MAX_CLASSES], right[MAX_CLASSES], previous = -1;
    for (int class = 0; class < classes; class ++) {
        left[class] = 0;
        right[class] = totals[class];
        grower->histogram[usual * classes + class] += totals[class];
    }
    for (uint8_t *next = occupied; (next = memchr(next, 1, occupied + BINS - next)); next++) {
        int bin = next - occupied, *counts = &grower->histogram[bin * classes];
        float purity = previous < 0 ? 0 : purity_of(left, classes) + purity_of(right, classes);
        if (purity > best->purity)
            *best = (Split){feature, (previous + bin) / 2, purity};
        for (int class = 0; class < classes; class ++) {
            left[class] += counts[class];
            right[class] -= counts[class];
            counts[class] = 0;
        }
        previous = bin;
    }
    return true;
}

/* Its purity is 0 if no feature varies. Constant features count as tried, once one has varied. */
static Split find_split(const Forest *forest, Grower *grower, Branch branch, const int *totals)
{
    int width = forest->training->features.columns, wanted = (int)sqrt(width);
    int *order = grower->feature_order;
    Split best = {0};
    bool varied = false;
    for (int tried = 0; tried < width && (tried < wanted || !varied); tried++) {
        int pick = tried + random_below(&grower->random, width - tried), feature = order[pick];
        order[pick] = order[tried];
        order[tried] = feature;
        varied |= try_feature(forest, grower, branch, totals, feature, &best);
    }
    return best;
}

/* Moves the rows that go left to the front, without a branch to mispredict. */
static Branch partition(const Forest *forest, Branch branch, Split split)
{
    const uint8_t *bins = forest->bins[split.feature];
    Branch left = {branch.members, 0, branch.tests, 0};
    for (int i = 0; i < branch.member_count; i++) {
        Member member = branch.members[i];
        branch.members[i] = left.members[left.member_count];
        left.members[left.member_count] = member;
        left.member_count += bins[member.row] <= split.last_left_bin;
    }
    bins += forest->training->features.rows;
    for (int i = 0; i < branch.test_count; i++) {
        int row = branch.tests[i];
        branch.tests[i] = left.tests[left.test_count];
        left.tests[left.test_count] = row;
        left.test_count += bins[row] <= split.last_left_bin;
    }
    return left;
}

static Branch plant(const Forest *forest, Grower *grower, int tree)
{
    const Examples *training = forest->training;
    int rows = training->features.rows;
    grower->random = (Random){scramble(tree)};
    for (int row = 0; row < rows; row++)
        grower->members[row] = (Member){row, training->classes[row], 0};
    for (int draw = 0; draw < rows; draw++)
        grower->members[random_below(&grower->random, rows)].copies++;
    Branch root = {grower->members, 0, grower->tests, forest->test_rows};
    for (int row = 0; row < rows; row++) {
        root.members[root.member_count] = root.members[row];
        root.member_count += root.members[row].copies > 0;
    }
    for (int row = 0; row < root.test_count; row++)
        root.tests[row] = row;
    for (int feature = 0; feature < training->features.columns; feature++)
        grower->feature_order[feature] = feature;
    return root;
}

static void grow_tree(void *context, int index, int thread)
{
    const Forest *forest = context;
    Grower *grower = &forest->growers[thread];
    int classes = forest->training->class_count, pending = 0;
    grower->pending[pending++] = plant(forest, grower, forest->first_tree + index);
    while (pending > 0) {
        Branch branch = grower->pending[--pending];
        if (branch.test_count == 0 && !forest->wants_importance)
            continue;
        int totals[MAX_CLASSES] = {0}, size = 0;
        for (int i = 0; i < branch.member_count; i++) {
            totals[branch.members[i].class] += branch.members[i].copies;
            size += branch.members[i].copies;
        }
        bool pure = totals[branch.members[0].class] == size;
        Split split = pure ? (Split){0} : find_split(forest, grower, branch, totals);
        if (split.purity == 0) {
            for (int class = 0; class < classes; class ++) {
                int vote = (int)((double)WHOLE_VOTE * totals[class] / GREATER(size, 1));
                for (int i = 0; i < branch.test_count; i++)
                    grower->votes[branch.tests[i] * classes + class] += vote;
            }
            continue;
        }
        grower->gains[split.feature] +=
            (int64_t)(WHOLE_VOTE * (split.purity - purity_of(totals, classes)));
        Branch left = grower->pending[pending++] = partition(forest, branch, split);
        grower->pending[pending++] =
            (Branch){left.members + left.member_count, branch.member_count - left.member_count,
                     left.tests + left.test_count, branch.test_count - left.test_count};
    }
}

static void grower_open(Grower *grower, const Forest *forest)
{
    Matrix features = forest->training->features;
    grower->members = ALLOCATE(Member, features.rows);
    grower->unusual = ALLOCATE(Member, features.rows);
    grower->pending = ALLOCATE(Branch, features.rows + 1);
    grower->tests = ALLOCATE(int, forest->test_rows);
    grower->feature_order = ALLOCATE(int, features.columns);
    grower->votes = ALLOCATE(int, forest->test_rows * forest->training->class_count);
    grower->gains = ALLOCATE(int64_t, features.columns);
}

static void grower_close(Grower *grower)
{
    void *blocks[] = {grower->unusual,       grower->members, grower->pending, grower->tests,
                      grower->feature_order, grower->votes,   grower->gains};
    for (int i = 0; i < COUNT_OF(blocks); i++)
        deallocate(blocks[i]);
}

Matrix learn_forest(const Examples *training, Matrix test, double *importance)
{
    int width = training->features.columns, threads = parallel_threads();
    int trees = importance ? TREES_FOR_IMPORTANCE : TREES;
    Forest forest = {training, test.rows, ALLOCATE(uint8_t *, width), importance != NULL,
                     .growers = ALLOCATE(Grower, threads)};
    for (int feature = 0; feature < width; feature++)
        forest.bins[feature] = bin_feature(training->features, test, feature);
    for (int thread = 0; thread < threads; thread++)
        grower_open(&forest.growers[thread], &forest);

    for (; forest.first_tree < trees; forest.first_tree += 2 * threads) {
        parallel_for(LESSER(2 * threads, trees - forest.first_tree), grow_tree, &forest);
        check_cancel();
    }

    Matrix probabilities = matrix_new(test.rows, training->class_count);
    for (int thread = 0; thread < threads; thread++) {
        Grower *grower = &forest.growers[thread];
        for (int i = 0; i < test.rows * training->class_count; i++)
            probabilities.values[i] += (float)grower->votes[i];
        for (int feature = 0; importance && feature < width; feature++)
            importance[feature] += (double)grower->gains[feature];
        grower_close(grower);
    }
    for (int i = 0; i < test.rows * training->class_count; i++)
        probabilities.values[i] /= (float)(trees * WHOLE_VOTE);
    for (int feature = 0; feature < width; feature++)
        deallocate(forest.bins[feature]);
    deallocate(forest.growers);
    return probabilities;
}

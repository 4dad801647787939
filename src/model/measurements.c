#include "model/measurements.h"

#include <math.h>

#include "base/common.h"

size_t measurement_cells(const NoisyMarginal *measurement)
{
    size_t cells = 1;
    for (int i = 0; i < measurement->feature_count; i++)
        cells *= measurement->sizes[i];
    return cells;
}

double counted_rows(const NoisyMarginal *measurements, int count)
{
    double sum = 0, precision = 0;
    for (const NoisyMarginal *each = measurements; each < measurements + count; each++) {
        size_t cells = measurement_cells(each);
        double weight = 1 / ((double)cells * pow(fmax(each->deviation, 1e-6), 2));
        for (size_t cell = 0; cell < cells; cell++)
            sum += weight * each->counts[cell];
        precision += weight;
    }
    return fmax(sum / precision, 1);
}

void measurement_write(Writer *writer, const NoisyMarginal *measurement, const Domain *domains)
{
    write_unsigned(writer, measurement->feature_count, 4);
    for (int i = 0; i < measurement->feature_count; i++) {
        write_unsigned(writer, measurement->features[i], 4);
        write_unsigned(writer, measurement->sizes[i], 1);
        write_bytes(writer, measurement->groups[i], domains[measurement->features[i]].mode_count);
    }
    write_double(writer, measurement->deviation);
    write_unsigned(writer, measurement->held_out, 1);
    for (size_t cell = 0, cells = measurement_cells(measurement); cell < cells; cell++)
        write_float(writer, measurement->counts[cell]);
}

NoisyMarginal measurement_read(Reader *reader, const Domain *domains, int feature_count)
{
    const char *what = "a measurement is invalid";
    int count = read_count(reader, MAX_MEASURED_FEATURES);
    NoisyMarginal measurement = {count, ALLOCATE(int, count), ALLOCATE(int, count),
                                 ALLOCATE(uint8_t *, count)};
    size_t cells = 1;
    for (int i = 0; i < count; i++) {
        uint64_t feature = read_unsigned(reader, 4);
        require_intact(feature < (uint64_t)feature_count, what);
        int size = (int)read_unsigned(reader, 1), modes = domains[feature].mode_count;
        measurement.features[i] = (int)feature;
        measurement.sizes[i] = size;
        measurement.groups[i] = duplicate(read_bytes(reader, modes), modes, 1);
        for (int mode = 0; mode < modes; mode++)
            require_intact(measurement.groups[i][mode] < size, what);
        cells *= size;
        require_intact(cells <= reader->remaining, what);
    }
    measurement.deviation = read_double(reader);
    measurement.held_out = read_unsigned(reader, 1);
    require_intact(isfinite(measurement.deviation) && measurement.deviation >= 0, what);
    measurement.counts = ALLOCATE(float, cells);
    for (size_t cell = 0; cell < cells; cell++) {
        measurement.counts[cell] = read_float(reader);
        require_intact(isfinite(measurement.counts[cell]), what);
    }
    return measurement;
}
